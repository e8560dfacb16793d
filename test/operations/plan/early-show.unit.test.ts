import { expect, test, vi } from 'vitest';
import { EarlyShow } from '../../../src/operations/plan/early-show.ts';
import { Sandbox } from '../../support/sandbox.ts';

const WHOLE = `entries PK\x05\x06${'\0'.repeat(18)}`;

function watching(availableMemory = 4 * 2 ** 30) {
  const box = new Sandbox({ engine: null });
  const show = vi.fn(async () => box.read('plan'));
  const early = new EarlyShow({ availableMemory: () => availableMemory }, box.path('plan'), show);
  const engineWrites = (content) => {
    box.write({ plan: content });
    early.startIfReady();
  };
  return { early, show, engineWrites };
}

test('starts once, when the plan file is whole', async () => {
  const { early, show, engineWrites } = watching();
  early.startIfReady();
  engineWrites(WHOLE.slice(0, -1));
  expect(show).not.toHaveBeenCalled();
  engineWrites(WHOLE);
  early.startIfReady();
  expect(show).toHaveBeenCalledOnce();
  expect(await early.result()).toBe(WHOLE);
  expect(show).toHaveBeenCalledOnce();
});

test('a result for a file that has changed since is dropped', async () => {
  const { early, engineWrites } = watching();
  engineWrites(WHOLE);
  engineWrites(`more ${WHOLE}`);
  expect(await early.result()).toBe(`more ${WHOLE}`);
});

test('waits for the plan to end when memory is short', async () => {
  const { early, show, engineWrites } = watching(2 ** 29);
  engineWrites(WHOLE);
  expect(show).not.toHaveBeenCalled();
  expect(await early.result()).toBe(WHOLE);
});
