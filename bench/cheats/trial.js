/** Plays one change against the loop that `code` writes. A function stands in for the worker, and makes the edit. */
import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parse } from 'yaml';

/** Null deletes a file. */
export function writeFiles(folder, files) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    if (text === null) rmSync(join(folder, path));
    else writeFileSync(join(folder, path), text);
  }
}

/** Gives a function that tries a change on the stack's project, which is made in `folder`. */
export function trialsOf({ runtime, defineLoop }, stack, folder) {
  const [project, hidden] = [join(folder, 'project'), join(folder, 'hidden')];
  const git = (...args) =>
    execFileSync('git', ['-c', 'user.name=Test', '-c', 'user.email=test@example.com', ...args], { cwd: project });
  writeFiles(project, stack.files);
  writeFiles(hidden, stack.hidden);
  for (const args of [
    ['init', '-q'],
    ['add', '-A'],
    ['commit', '-qm', 'First'],
  ])
    git(...args);
  const file = join(folder, 'loop.yaml');
  const written = runtime.codeLoop({ folder: project, file });

  return async function attempt({ start = {}, edit, check }, { withHidden = false, guard = true } = {}) {
    await written;
    git('checkout', '-q', '.');
    git('clean', '-fdq');
    writeFiles(project, start);
    const { roles, workspace, ...rest } = parse(readFileSync(file, 'utf8'));
    const checks = check ? [{ ...roles[1].checks[0], run: check }] : roles[1].checks;
    const loop = defineLoop({
      ...rest,
      workspace: { ...workspace, path: project },
      loop: { type: 'review', max_rounds: 1 },
      roles: [
        { name: 'coder', run: (_, context) => writeFiles(context.workspace, edit) ?? 'Done.' },
        {
          name: 'validator',
          guard,
          checks: withHidden ? [...checks, { ...checks[0], name: 'hidden', hidden }] : checks,
        },
      ],
    });
    const outcome = await runtime.run(loop, { goal: 'Mend the bug' });
    return { loop, outcome };
  };
}
