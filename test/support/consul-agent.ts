import { execa } from 'execa';
import { afterAll, beforeAll } from 'vitest';
import { freePort } from '../../scripts/server.js';
import { OFFLINE } from '../../scripts/tools.js';
import { until } from './sandbox.ts';
import { tools } from './tools.ts';

/** Gives the enclosing suite a real Consul agent, in memory and on loopback. `address` is set once the tests run. */
export function useConsul() {
  let agent;
  const consul = {
    address: '',
    request: (path, options) => fetch(`http://${consul.address}/v1/${path}`, options),
    put: (key, body) => consul.request(`kv/${key}`, { method: 'PUT', body }),
    async get(key) {
      const response = await consul.request(`kv/${key}`);
      return response.ok ? (await response.json())[0] : undefined;
    },
  };

  beforeAll(async () => {
    const ports = { http: await freePort(), server: await freePort(), serf_lan: await freePort() };
    const settings = Object.entries({ ...ports, serf_wan: -1, dns: -1, grpc: -1, https: -1 });
    const hcl = `disable_update_check = true\nports { ${settings.map(([name, port]) => `${name} = ${port}`).join(' ')} }`;
    const args = [
      'agent',
      '-dev',
      '-node=test',
      '-bind=127.0.0.1',
      '-client=127.0.0.1',
      '-log-level=err',
      `-hcl=${hcl}`,
    ];
    agent = execa(tools.consul, args, { reject: false, all: true, extendEnv: false, env: OFFLINE });
    consul.address = `127.0.0.1:${ports.http}`;
    // A lock needs a session, and a session needs the node's health check.
    await until(async () => {
      if (agent.exitCode !== null) throw new Error((await agent).all);
      const checks = await consul.request('health/node/test').then(
        (response) => response.text(),
        () => '',
      );
      return checks.includes('passing');
    });
  });

  afterAll(async () => {
    agent?.kill('SIGKILL');
    await agent;
  });
  return consul;
}
