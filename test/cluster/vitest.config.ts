import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    root: fileURLToPath(new URL('../..', import.meta.url)),
    include: ['test/cluster/*.test.ts'],
    globalSetup: 'test/cluster/start-cluster.ts',
    reporters: 'verbose',
    // The node has one core. While one suite waits for the Job controller, another can use it.
    maxWorkers: 2,
    testTimeout: 3_600_000,
    hookTimeout: 600_000,
  },
});
