/** Reads what a loop's roles can reach: its workspace, memory, search service and approvals. */

import { existsSync } from 'node:fs';
import { isAbsolute, relative, sep } from 'node:path';
import { BOUNDS } from '../../protocol/bounds.ts';
import { produces } from '../../protocol/role-kinds.ts';
import { byteLength } from '../../protocol/text.ts';
import { checkAgentTool } from './agents.ts';
import { type Draft, resolveUserPath } from './draft.ts';
import { checkHiddenFolders } from './hidden.ts';
import type { Loop, SetupConfig } from './loop.ts';
import { type Role, sandboxPolicyOf } from './roles.ts';
import { builtInTraitsOf, checkToolExists } from './tool-lists.ts';

const DEFAULT_SHARED_GLOBS = ['**/node_modules', '.venv'];

type WrittenSetup = NonNullable<Exclude<Draft['written']['workspace'], string | undefined>['setup']>;

function readSetup(draft: Draft, setup: WrittenSetup): SetupConfig {
  const { run, network = true, inputs } = typeof setup === 'string' ? { run: setup } : setup;
  return { run, policy: sandboxPolicyOf(draft, { network, write: [] }), inputs };
}

export function readWorkspace(draft: Draft, roles: Role[]): Loop['workspace'] {
  const { workspace } = draft.written;
  const isNeeded = roles.some(
    ({ local }) =>
      local.command ||
      local.agent ||
      local.checks.length > 0 ||
      local.tools.some((tool) => builtInTraitsOf(tool, draft)?.files),
  );
  if (workspace === undefined && !isNeeded) return undefined;
  const {
    path: given = '.',
    protect = [],
    share = DEFAULT_SHARED_GLOBS,
    setup,
    ...layers
  } = typeof workspace === 'string' ? { path: workspace } : (workspace ?? {});
  const path = resolveUserPath(draft.folder, given);
  const own = draft.file === undefined ? '..' : relative(path, draft.file);
  const isInside = own.split(sep)[0] !== '..' && !isAbsolute(own);
  const ownGlob = own.replaceAll(sep, '/').replace(/[*?[\]{}()!]/g, '\\$&');
  const hidden = [...new Set(roles.flatMap(({ local }) => local.checks.flatMap((check) => check.hidden ?? [])))];
  const isGuarded = roles.some(({ spec: { guard } }) => guard && guard.on_change !== 'allow');
  const config = {
    path,
    protect: [...new Set([...protect, ...(isInside ? [ownGlob] : [])])],
    share: [...share],
    ...layers,
    ...(setup && { setup: { ...readSetup(draft, setup), ...(isGuarded && { isGuarded }) } }),
    ...(hidden.length > 0 && { hidden }),
  };
  checkHiddenFolders(config, draft);
  return config;
}

export function readMemory({ written, folder, problems }: Draft, name: string, roles: Role[]): Loop['memory'] {
  const isNeeded = roles.some(({ spec }) => produces(spec, 'memories') || spec.tools.includes('recall'));
  if (!written.memory && !isNeeded) return undefined;
  const { model, scope = name } = written.memory ?? {};
  if (byteLength(scope) > BOUNDS.idBytes) {
    problems.error(
      ['memory', 'scope'],
      `memory.scope is over the limit of ${BOUNDS.idBytes} bytes. Set a shorter one.`,
    );
  }
  const isFolder = model !== undefined && (/^[.~]/.test(model) || existsSync(resolveUserPath(folder, model)));
  return { model: isFolder ? resolveUserPath(folder, model) : model, scope };
}

export function readSearch({ written: { search }, problems }: Draft): Loop['search'] {
  if (search?.provider === 'searxng' && !search.base_url && !problems.isSkipped(['search'])) {
    problems.error(['search'], 'search needs "base_url", the address of your SearXNG.');
  }
  return search && { provider: search.provider, baseUrl: search.base_url, apiKeyEnv: search.api_key_env };
}

export function readApprovals(draft: Draft): Loop['approvals'] {
  const { require, allow, notify } = draft.written.approvals;
  for (const [key, tools] of Object.entries({ require, allow })) {
    for (const [index, tool] of tools.entries()) {
      const path = ['approvals', key, index];
      if (!checkAgentTool(tool, path, key === 'require', draft)) checkToolExists(tool, path, `approvals.${key}`, draft);
    }
  }
  return { require, allow, notify };
}
