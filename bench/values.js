// Peak memory of the views with values.
import { closeSync, mkdirSync, openSync, writeFileSync, writeSync } from 'node:fs';
import { printPeaks } from './memory.js';
import { putArguments, RUNNERS } from './workbench.js';

const update = (address, before, after, marks = {}) => ({
  address,
  change: { actions: ['update'], before, after, before_sensitive: marks, after_sensitive: marks },
});

/** Each gives the resource changes of a plan. Two editions differ in every change. */
const PLANS = {
  *'20,000 changes with a policy, a manifest and a secret each'(edition) {
    for (let index = 0; index < 20_000; index++) {
      const statement = (_, at) => ({ Effect: 'Allow', Action: ['s3:GetObject'], Resource: `bucket-${index}/${at}` });
      const values = (version) => ({
        policy: JSON.stringify({ Version: version, Statement: Array.from({ length: 10 }, statement) }),
        manifest: `kind: Deployment\nspec:\n  name: service-${index}\n  replicas: ${version}\n`,
        password: `secret-${version}-${index}`,
      });
      yield update(`service.all[${index}]`, values(0), values(edition), { password: true });
    }
  },
  *'one string of 100 MB'(edition) {
    yield update('a.b', { text: '' }, { text: String(edition).repeat(100e6) });
  },
  *'one sensitive map of 100 MB'(edition) {
    const entries = Array.from({ length: 1e6 }, (_, at) => [`key-${at}`, `${edition}-${at}-`.padEnd(85, 'x')]);
    yield update('a.b', { data: {} }, { data: Object.fromEntries(entries) }, { data: true });
  },
};

export async function values(bench) {
  mkdirSync(bench.path('input'));
  writeFileSync(bench.path('input/plan'), 'opaque');
  for (const [title, changesOf] of Object.entries(PLANS)) {
    for (const edition of [1, 2]) {
      const file = openSync(bench.path('input/plan.json'), 'w');
      let separator = '{"format_version":"1.2","resource_changes":[';
      for (const change of changesOf(edition)) {
        writeSync(file, separator + JSON.stringify(change));
        separator = ',';
      }
      writeSync(file, ']}');
      closeSync(file);
      await bench.run([...RUNNERS.script, ...putArguments(bench.path('input'), `edition-${edition}`)]);
    }
    const commands = {
      show: () => ['show', 'edition-1/latest', '--values'],
      markdown: () => ['show', 'edition-1/latest', '--values', '--format', 'markdown'],
      diff: () => ['diff', 'edition-1/latest', 'edition-2/latest', '--values'],
    };
    await printPeaks(bench, `peak memory with --values, ${title}`, commands, { script: RUNNERS.script });
  }
}
