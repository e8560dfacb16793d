// Plans of many small changes, where the cost is in the number of values and not in their bytes.
import { closeSync, mkdirSync, openSync, writeFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { printRace, race } from './measure.js';
import { printPeaks } from './memory.js';
import { putArguments, RUNNERS } from './workbench.js';

const ATTRIBUTES = 30;

function values(index, revision) {
  const kinds = [
    `value-${index}`,
    index,
    true,
    null,
    `arn:aws:iam::123456789012:role/service-${index}`,
    { team: 'core' },
  ];
  const members = Array.from({ length: ATTRIBUTES }, (_, at) => [`attribute_${at}`, kinds[at % kinds.length]]);
  return { ...Object.fromEntries(members), attribute_0: `${revision}-${index}` };
}

/** Writes a plan that updates each resource, laid out as `show -json` does it, and returns its folder. */
function writePlan(bench, count, revision) {
  const folder = bench.path(`${count}-${revision}`);
  mkdirSync(folder);
  writeFileSync(join(folder, 'plan'), 'opaque');
  const fd = openSync(join(folder, 'plan.json'), 'w');
  const list = (before, members, after) => {
    writeSync(fd, before);
    for (let index = 0; index < count; index++) {
      const resource = {
        address: `example_thing.many[${index}]`,
        mode: 'managed',
        type: 'example_thing',
        name: 'many',
        index,
      };
      writeSync(fd, (index ? ',' : '') + JSON.stringify({ ...resource, ...members(index) }));
    }
    writeSync(fd, after);
  };
  const change = (index) => ({
    actions: ['update'],
    before: values(index, 'old'),
    after: values(index, revision),
    after_unknown: {},
  });
  list(
    '{"format_version":"1.2","planned_values":{"root_module":{"resources":[',
    (index) => ({ values: values(index, revision) }),
    ']}}',
  );
  list(',"resource_changes":[', (index) => ({ change: change(index) }), ']');
  list(
    ',"prior_state":{"values":{"root_module":{"resources":[',
    (index) => ({ values: values(index, 'old') }),
    ']}}}}',
  );
  closeSync(fd);
  return folder;
}

export async function manyChangesPut(bench) {
  const folder = writePlan(bench, 20_000, 'new');
  const contenders = {
    'jq empty': () => bench.time(['jq', 'empty', join(folder, 'plan.json')]),
    ...bench.runners((runner) => bench.time([...runner, ...putArguments(folder)])),
  };
  printRace('put of 20,000 changes', await race(5, contenders));
}

export async function manyChangesDiff(bench) {
  for (const count of [20_000, 100_000]) {
    for (const revision of ['first', 'second']) {
      await bench.run([...RUNNERS.script, ...putArguments(writePlan(bench, count, revision), revision)]);
      bench.remove(`${count}-${revision}`);
    }
    await printPeaks(bench, `diff of ${count} changes`, {
      'all alike': () => ['diff', 'first/latest', 'first/latest'],
      'all different': () => ['diff', 'first/latest', 'second/latest'],
    });
  }
}

export async function outputMemory(bench) {
  bench.stack('output "large" { value = file("large.txt") }\noutput "small" { value = 1 }\n');
  writeFileSync(bench.path('stack/large.txt'), 'x'.repeat(50e6));
  await bench.run([...RUNNERS.script, 'run', 'stack', '--stack', 'bench', '--auto-approve']);
  await printPeaks(bench, 'output --name beside an output of 50 MB', {
    output: () => ['output', '--stack', 'bench', '--name', 'small'],
  });
}
