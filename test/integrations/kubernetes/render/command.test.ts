import { describe, expect, test } from 'vitest';
import { Sandbox } from '../../../support/sandbox.ts';
import { claimTemplate, fromYaml, mountedAt, repository, templates, terraform, toYaml } from './input.ts';

describe('the command', () => {
  const objects = [repository(), terraform({ ...templates(claimTemplate('plans')), ...mountedAt('/a') })];
  const yaml = toYaml(...objects);

  test('reads every spelling of a file alike', async () => {
    const json = objects.map((object) => JSON.stringify(object, undefined, '\t'));
    const files = {
      plain: yaml,
      commented: `# One\n---\n---\n${yaml.replaceAll('\n', ' # two\n').replace('--- #', '...\n--- #')}---\n# Three\n`,
      windows: Buffer.from(`\ufeff${yaml.replaceAll('\n', '\r\n')}`, 'utf16le'),
      reversed: toYaml(...objects.toReversed()),
      stream: json.join('\r\n'),
      list: JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects }),
    };
    const box = new Sandbox().write(files);
    const outputs = await Promise.all(Object.keys(files).map((file) => box.ok(['k8s', 'render', file])));
    expect(new Set(outputs).size).toBe(1);
    expect(fromYaml(outputs[0]).map(({ kind }) => kind)).toEqual(['PersistentVolumeClaim', 'Job']);
    expect((await box.json(['k8s', 'render', 'plain'])).items).toEqual(fromYaml(outputs[0]));
  });

  test('names the file and the line, and repeats no credential', async () => {
    const box = new Sandbox().write({
      'url.yaml': toYaml(repository({ url: 'https://hunter2@git.example.com/a' }), terraform()),
      'broken.yaml': 'a: 1\nb: [hunter2\n',
      'empty.yaml': '# Nothing\n',
    });
    const fails = (file, code) => box.fails(['k8s', 'render', file], 64, code);
    expect(await fails('url.yaml', 'invalid-resource')).toMatch(/^url.yaml:6: spec.url holds credentials(?!.*hunter2)/);
    expect(await fails('broken.yaml', 'invalid-resource')).toMatch(/^broken.yaml:\d: this is not valid(?!.*hunter2)/);
    await fails('empty.yaml', 'no-resource');
    await fails('absent.yaml', 'file-not-found');
  });
});
