import fc from 'fast-check';
import { expect, test } from 'vitest';
import { BY_ENVIRONMENT, Monorepo, runs } from '../support/monorepo.ts';
import { ENGINES, suite } from '../support/tools.ts';

const STACKS = ['a', 'b'];
const ENVIRONMENTS = ['dev', 'prod'];
const FILES = ['a/src/one', 'a/src/two', 'b/src/one', 'shared/one', 'shared/two', 'README.md'];

// Each plan notes what it has in a pre-plan hook, and its provisioner notes the same at apply.
const LOOK = 'grep -r . src ../shared | sort';

const edit = fc.record({ edit: fc.constantFrom(...FILES), removes: fc.boolean(), commits: fc.boolean() });
const planning = fc.record({
  plan: fc.constantFrom(...STACKS),
  env: fc.constantFrom(...ENVIRONMENTS),
  isolate: fc.boolean(),
});
const applying = fc.record({ apply: fc.nat() });
/** Edits come between rounds, and the plans and applies of one round run at once. */
const rounds = fc.record({
  edits: fc.array(edit, { maxLength: 2 }),
  work: fc.array(fc.oneof(planning, applying), { minLength: 3, maxLength: 4 }),
});

function repository(engine) {
  const box = new Monorepo({ engine });
  const report = `sleep 0.2; ${LOOK} > ${box.root}/read-\${var.id}`;
  for (const name of STACKS)
    box.addStack(name, `variable "id" {}\n${BY_ENVIRONMENT}output "id" { value = var.id }\n${runs(report)}`, null);
  return box.change({ 'a/src/kept': 'a', 'b/src/kept': 'b', 'shared/kept': 's' });
}

for (const [seed, engine] of ENGINES.entries()) {
  suite(`plans, edits, commits and applies on one machine, with ${engine}`, [engine], () => {
    test('an apply reads what its plan had and writes its own state, or is refused before the claim', async () => {
      const box = repository(engine);
      const waiting = [];
      const outcomes = [];
      let serial = 0;

      const plan = async ({ plan: stack, env, isolate }) => {
        const id = serial++;
        const state = `${stack}-${env}`;
        const hook = `pre-plan=echo ${id} > src/built.out; ${LOOK} > ${box.root}/had-${id}`;
        const flags = [
          '--stack',
          stack,
          '--var',
          `id=${id}`,
          ...box.environment(state),
          '--hook',
          hook,
          isolate ? '--isolate' : '--no-isolate',
        ];
        const args = ['plan', `repo/${stack}`, ...flags];
        const { exitCode, stdout, stderr } = await box.run(args);
        // An isolated plan is refused if a run in the checkout writes that file just as it is being copied.
        if (isolate && exitCode === 77 && /changed while it was being planned.*built\.out/s.test(stderr))
          return { id, state, ref: await box.ok(args) };
        expect(exitCode, stderr).toBe(0);
        return { id, state, ref: stdout };
      };
      const apply = async ({ id, state, ref }) => {
        const { exitCode, stdout, stderr } = await box.run(['apply', ref, '--json']);
        const outcome = JSON.parse(stdout).error?.code ?? 'applied';
        outcomes.push(outcome);
        if (outcome === 'applied') {
          expect(box.read(`read-${id}`)).toBe(box.read(`had-${id}`));
          expect(JSON.parse(box.read(`state/${state}.tfstate`)).outputs).toMatchObject({
            id: { value: String(id) },
            env: { value: state },
          });
          return;
        }
        expect(box.exists(`read-${id}`), stderr).toBe(false);
        // The engine itself refuses a plan whose state has moved on.
        if (/plan is stale|different state lineage/.test(stderr)) return;
        expect(exitCode, stderr).toBe(77);
        expect(await box.status(ref)).toBe('ready');
      };

      for (const { edits, work } of fc.sample(rounds, { seed, numRuns: 10 })) {
        for (const { edit: file, removes, commits } of edits) {
          if (removes && box.exists(`repo/${file}`)) box.remove(`repo/${file}`);
          else box.write({ [`repo/${file}`]: `version ${serial++}` });
          if (commits) box.change();
        }
        const taken = work.flatMap((step) =>
          'apply' in step && waiting.length > 0 ? waiting.splice(step.apply % waiting.length, 1) : [],
        );
        // Two applies to one state would make one of them stale.
        const applies = [...new Map(taken.map((made) => [made.state, made])).values()];
        const [made] = await Promise.all([
          Promise.all(work.filter((step) => 'plan' in step).map(plan)),
          ...applies.map(apply),
        ]);
        waiting.push(...made);
      }
      for (const made of waiting.reverse().slice(0, 4)) await apply(made);
      expect(outcomes).toContain('applied');
      expect(outcomes).toContain('workspace-changed');
    });
  });
}
