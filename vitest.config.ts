import { defineConfig } from 'vitest/config';

const UNIT = 'test/**/*.unit.test.ts';
// These only end a test that hangs. No test asserts on time.
const timeouts = { testTimeout: 180_000, hookTimeout: 180_000 };

export default defineConfig({
  test: {
    maxWorkers: 3,
    projects: [
      { test: { name: 'unit', include: [UNIT], ...timeouts } },
      {
        test: {
          name: 'system',
          include: ['test/**/*.test.ts'],
          exclude: [UNIT, 'test/images/**', 'test/cluster/**'],
          globalSetup: 'test/support/global-setup.ts',
          ...timeouts,
        },
      },
    ],
  },
});
