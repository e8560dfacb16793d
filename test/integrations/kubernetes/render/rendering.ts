import { expect, vi } from 'vitest';
import { parseObjects } from '../../../../src/integrations/kubernetes/render/documents.ts';
import { checkRequest, render } from '../../../../src/integrations/kubernetes/render/render.ts';
import { repository, terraform, toYaml } from './input.ts';

export const warn = vi.fn();
const log = { info() {}, warn };

export function renderText(text, options = {}) {
  const request = { phase: 'plan', ...options };
  warn.mockClear();
  checkRequest(request);
  return render(parseObjects(text, 'in.yaml', log), request, log);
}

export const rendered = (spec, options, source) =>
  renderText(toYaml(repository(source), terraform(spec)), options).at(-1);
export const refusal = (text) => expect.objectContaining({ exitCode: 64, message: expect.stringContaining(text) });
