import { expect, test } from 'vitest';
import { declaredVariables } from '../../src/engine/variables.ts';
import { Sandbox } from '../support/sandbox.ts';

const declared = (files, engine) => declaredVariables(new Sandbox({ engine: null }).write(files).root, engine);

test.for([
  ['true', true],
  ['/* x */ true', true],
  ['( // why\n true )', true],
  ['"true"', true],
  ['!false', true],
  ['false', false],
  ['/* true */ false # true', false],
])('that ephemeral = %s keeps the value out of the store is %s', ([expression, expected]) => {
  expect(declared({ 'main.tf': `variable "a" {\n ephemeral = ${expression}\n}` }).ephemeral).toEqual(
    expected ? ['a'] : [],
  );
});

test('main.tofu hides main.tf from OpenTofu, and Terraform does not read it', () => {
  const files = { 'main.tf': 'variable "old" {}', 'main.tofu': 'variable "new" {}', 'more.tf': 'variable "both" {}' };
  expect(declared(files, 'tofu').declared).toEqual(['both', 'new']);
  expect(declared(files, 'terraform').declared).toEqual(['both', 'old']);
});
