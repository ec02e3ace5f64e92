/** Commits a task's change to a branch of the user's repository, and opens its pull request. Each step can be repeated. */
import type { Branch, RepositoryState, Start } from '../../protocol/control.ts';
import { RefusedError, UsageError } from '../../protocol/errors.ts';
import { isSameJson } from '../../protocol/json.ts';
import { hasEnded, type Outcome } from '../../protocol/outcome.ts';
import type { JournalRecord } from '../../protocol/record.ts';
import { encodeToken } from '../../protocol/subjects.ts';
import { messageOf } from '../../protocol/text.ts';
import { noSuchTask } from '../common/arguments.ts';
import { nameFirst } from '../common/lists.ts';
import { quote } from '../common/spelling.ts';
import { newMessageId } from '../common/task-ids.ts';
import type { Loop } from '../config/loop.ts';
import type { Core } from '../core/core.ts';
import { openPullRequest, pushBranch, requirePullRequests } from '../effects/workspace/repository/pull-request.ts';
import { Repository } from '../effects/workspace/repository/repository.ts';
import type { Dispatcher } from '../host/dispatcher.ts';
import { fromUser } from '../host/enqueue.ts';
import { branchIn, outcomeIn, readSupervisor, requireTask, sinceFork, startMessageIn } from '../journal/read.ts';
import { showTask } from '../queries/show.ts';
import { commitMessageOf, describeChange, trailerOf } from './commit-message.ts';

export interface BranchOptions {
  /** By default `loopwright/<task id>`. One that ends in `/` gets the task's id after it. */
  name?: string;
  /** Also pushes the branch, and opens a pull request with `gh`. */
  pr?: boolean;
  /** In place of the task's workspace: the same folder of another clone. */
  to?: string;
}

interface StoredTask {
  outcome: Outcome;
  start: Start | undefined;
  /** The last that was made of it. */
  branch: Branch | undefined;
}

const SHOWN_PATHS = 5;

function storedTaskOf(records: JournalRecord[], outcome: Outcome): StoredTask {
  const own = records.slice(-sinceFork(records.map(({ input }) => input)).length);
  return { outcome, start: startMessageIn(records)?.payload, branch: branchIn(own) };
}

async function readStoredTask({ bus }: Core, id: string): Promise<StoredTask | undefined> {
  const records = await readSupervisor(bus, id);
  const outcome = outcomeIn(records);
  return outcome && storedTaskOf(records, outcome);
}

async function openRepository(folder: string): Promise<Repository> {
  const repository = await Repository.open(folder);
  if (typeof repository === 'string') throw new UsageError(`A branch cannot be made in ${folder}: ${repository}`);
  return repository;
}

async function branchName(repository: Repository, id: string, given = 'loopwright/'): Promise<string> {
  const names = given.endsWith('/') ? [given + id, given + encodeToken(id)] : [given];
  for (const name of names)
    if (
      !/^(-|HEAD$|@$)|\0/.test(name) &&
      (await repository.ask('check-ref-format', `refs/heads/${name}`)) !== undefined
    )
      return name;
  throw new UsageError(`Git does not allow ${quote(given)} as the name of a branch.`);
}

async function isCheckedOut(repository: Repository, name: string): Promise<boolean> {
  return (await repository.run(['worktree', 'list', '--porcelain'])).split('\n').includes(`branch refs/heads/${name}`);
}

const nameIsTaken = (name: string) => `The branch ${name} exists, and holds other work. Choose another name.`;

function refuseUncommitted({ uncommitted }: RepositoryState, advice: string): void {
  if (uncommitted.length === 0) return;
  const paths = nameFirst(uncommitted, SHOWN_PATHS).toWellFormed();
  throw new UsageError(`A pull request would publish edits that are not committed: ${paths}. ${advice}`);
}

/** @internal Rejects, before a task is run, if its branch or pull request could not be made afterwards. */
export async function checkBranch(
  core: Core,
  { workspace }: Loop,
  { id, fromTask }: { id: string; fromTask?: string },
  options: BranchOptions,
): Promise<void> {
  if (!workspace) throw new UsageError('This loop has no workspace, so its tasks have no files for a branch.');
  const repository = await openRepository(workspace.path);
  const name = await branchName(repository, id, options.name);
  const own = await readStoredTask(core, id);
  const isTaken = (await repository.commitAt(`refs/heads/${name}`)) || (await isCheckedOut(repository, name));
  if (isTaken && !own) throw new UsageError(nameIsTaken(name));
  if (!options.pr) return;
  const source = own?.start ? own : await (fromTask && readStoredTask(core, fromTask));
  const state = source
    ? source.start?.workspace?.repository
    : await (await core.workspaces()).repositoryState(workspace);
  if (state) refuseUncommitted(state, source ? 'Make only the branch.' : 'Commit or stash them first.');
  await requirePullRequests(repository, state?.branch ?? null);
}

/** The commit that holds the files which the task started from. It is made if there is none. */
async function startingCommit(
  core: Core,
  repository: Repository,
  { workspace, from_task }: Start,
): Promise<string | null> {
  if (!workspace?.repository) throw new Error('The task did not start in a repository');
  const { tree, original_tree: original = tree, repository: state } = workspace;
  const workspaces = await core.workspaces();
  const earlier = from_task === undefined ? undefined : await readStoredTask(core, from_task);
  if (earlier?.branch?.tree === tree && (await repository.commitAt(earlier.branch.commit)))
    return earlier.branch.commit;
  if (earlier?.start?.workspace && earlier.outcome.tree === tree) {
    const parent = await startingCommit(core, repository, earlier.start);
    return workspaces.commit(
      repository,
      parent,
      { from: earlier.start.workspace.tree, to: tree },
      commitMessageOf(earlier.outcome),
    );
  }
  if (state.commit !== null && !(await repository.commitAt(state.commit)))
    throw new RefusedError(
      `${repository.root} lacks the commit ${state.commit}, which the task started from. Fetch it.`,
    );
  const edits = { paths: state.uncommitted, to: original };
  const parent = await workspaces.commit(
    repository,
    state.commit,
    edits,
    'Keep the edits that were not committed when the task began\n',
  );
  const message = `Start from the files of task ${encodeToken(from_task ?? '')}\n`;
  return workspaces.commit(repository, parent, { from: original, to: tree }, message);
}

/** Gives the task's commit on the branch, or undefined if git sees no change. */
async function commitToBranch(
  core: Core,
  repository: Repository,
  name: string,
  { outcome, branch }: StoredTask,
  start: Start,
  files: { from: string; to: string },
): Promise<string | undefined> {
  const ref = `refs/heads/${name}`;
  const base = start.workspace?.repository?.commit;
  const findOwn = () =>
    repository.ask(
      'rev-list',
      '-1',
      '--fixed-strings',
      `--grep=${trailerOf(outcome)}`,
      ref,
      ...(base ? [`^${base}`] : []),
      '--',
    );
  const tip = await repository.commitAt(ref);
  const own = tip && (await findOwn());
  if (own) return own;
  // A task that was carried on adds a commit to its branch, if nobody else has.
  const grows = tip !== undefined && tip === branch?.commit;
  if (tip && !grows) throw new RefusedError(nameIsTaken(name));
  if (await isCheckedOut(repository, name))
    throw new RefusedError(`The branch ${name} is checked out, so it is left as it is. Choose another name.`);
  const parent = grows ? tip : await startingCommit(core, repository, start);
  const content = { ...files, ...(grows && { from: branch.tree }) };
  const commit = await (await core.workspaces()).commit(repository, parent, content, commitMessageOf(outcome));
  if (commit === null || commit === parent) return tip;
  // The old value makes this fail if another process has made the branch meanwhile, perhaps for this same task.
  return repository.run(['update-ref', '-m', 'loopwright', ref, commit, tip ?? '']).then(
    () => commit,
    async (error) => (await findOwn()) || Promise.reject(error),
  );
}

function recordBranch({ core, supervisors }: Dispatcher, id: string, payload: Branch): Promise<unknown> {
  return supervisors.withCurrentJournal(id, async (journal) => {
    const { origin } = journal.state.context;
    if (!origin) throw noSuchTask(id);
    const message = fromUser(origin, newMessageId(core.clock), { type: 'branch', payload }, core.clock.now());
    return supervisors.hostOf(journal, undefined).deliver(message, undefined);
  });
}

export async function branchTask(dispatcher: Dispatcher, id: string, options: BranchOptions = {}): Promise<Outcome> {
  const { core } = dispatcher;
  const { records, outcome } = await requireTask(core.bus, id);
  const task = storedTaskOf(records, outcome);
  const { start } = task;
  if (!hasEnded(outcome.status))
    throw new RefusedError(`Task "${id}" is ${outcome.status}. Its changes can be committed once it has ended.`);
  const { workspace } = start ?? {};
  const state = workspace?.repository;
  if (!start || !workspace || !state)
    throw new RefusedError(
      `Task "${id}" has no commit on record to start a branch from. Apply it to a folder instead.`,
    );
  const repository = await openRepository(options.to ?? workspace.path);
  const name = await branchName(repository, id, options.name ?? task.branch?.name);
  if (options.pr) refuseUncommitted(state, 'They were there when the task began, so make only the branch.');

  const tree = outcome.tree ?? workspace.tree;
  const commit = await commitToBranch(core, repository, name, task, start, { from: workspace.tree, to: tree });
  if (commit === undefined) return showTask(core, id);
  const known = task.branch?.name === name ? task.branch.pull_request : undefined;
  const isPublished = known !== undefined && task.branch?.commit === commit;
  const branch = { name, commit, tree, ...(isPublished && { pull_request: known }) };
  if (outcome.branch !== name || !isSameJson(branch, task.branch)) await recordBranch(dispatcher, id, branch);
  if (!options.pr || isPublished) return showTask(core, id);
  try {
    await pushBranch(repository, name, state.branch);
    const pull_request = known ?? (await openPullRequest(repository, name, state.branch, describeChange(outcome)));
    await recordBranch(dispatcher, id, { ...branch, pull_request });
  } catch (cause) {
    const problem = dispatcher.redactor.text(messageOf(cause));
    throw new RefusedError(`The branch ${name} is made, but its pull request is not: ${problem}`, { cause });
  }
  return showTask(core, id);
}
