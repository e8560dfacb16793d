// What tfbaton adds to the engine's own work.
import { writeFileSync } from 'node:fs';
import { ensureTool } from '../scripts/tools.js';
import { printRace, race } from './measure.js';

const BARE_INIT = 'tofu init -input=false -no-color';
const BARE_PLAN = 'tofu plan -input=false -no-color -out=../plan';

export const BARE_PLAN_AND_SHOW = `${BARE_INIT}; ${BARE_PLAN}; tofu show -json ../plan > ../plan.json`;

export async function plan(bench) {
  const terragrunt = `${ensureTool('terragrunt')} run --non-interactive --no-color --`;
  for (const [size, rounds] of [
    [6.5, 11],
    [65, 5],
  ]) {
    const fresh = (command, prepare) => {
      bench.stack(size);
      bench.remove('store');
      prepare?.();
      return bench.time(command, { cwd: 'stack' });
    };
    const viaTerragrunt = `${terragrunt} init; ${terragrunt} plan -out=$PWD/../plan; ${terragrunt} show -json $PWD/../plan > ../plan.json`;
    const results = await race(rounds, {
      engine: () => fresh(BARE_PLAN_AND_SHOW),
      ...bench.runners((runner) => fresh([...runner, 'plan'])),
      terragrunt: () => fresh(viaTerragrunt, () => writeFileSync(bench.path('stack/terragrunt.hcl'), '')),
    });
    printRace(`plan, ${size} MB of JSON, directory store`, results);
  }
}

export async function apply(bench) {
  const results = await race(7, {
    async engine() {
      bench.stack(6.5);
      await bench.run(`${BARE_INIT}; ${BARE_PLAN}; rm -r .terraform`, { cwd: 'stack' });
      return bench.time(`${BARE_INIT}; tofu apply -input=false -no-color ../plan`, { cwd: 'stack' });
    },
    ...bench.runners(async (runner) => {
      bench.stack(6.5);
      await bench.run([...runner, 'plan', 'stack', '--stack', 'apply']);
      bench.remove('stack');
      return bench.time([...runner, 'apply', 'apply/latest']);
    }),
  });
  printRace('apply from the store into an empty folder, 6.5 MB of JSON', results);
}
