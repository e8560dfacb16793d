import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { variablesAsEnvironment } from '../../src/engine/variable-environment.ts';
import { temporaryFolder } from '../support/sandbox.ts';

test('a variable file becomes the variables that mean the same', () => {
  const dir = temporaryFolder();
  writeFileSync(
    join(dir, 'a.tfvars'),
    'text = "a\\"b # $${c}" # note\nn = 3 // note\nlist = ["x"]\nnone = null\nlines = <<-END\n  one\n   two\n  END\nlast = "file"\n',
  );
  expect(variablesAsEnvironment(['-var-file=a.tfvars', '-var=last=flag=1'], dir)).toEqual({
    TF_VAR_text: 'a"b # ${c}',
    TF_VAR_n: '3',
    TF_VAR_list: '["x"]',
    TF_VAR_lines: 'one\n two\n',
    TF_VAR_last: 'flag=1',
  });
});
