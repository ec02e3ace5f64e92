/** The names and traits of the built-in tools. The compiler requires each to have its code in the runtime's `built-ins.ts`. */

export interface BuiltInTraits {
  /**
   * How it uses the task's files. Any use gives the loop a workspace. `read`: its result depends on the files alone, so
   * it is cached. `run`: what it writes is thrown away. `write`: what it writes is kept.
   */
  files: 'read' | 'run' | 'write' | false;
  /** It runs a shell command, so the process that serves it needs a sandbox. */
  shell: boolean;
  /** It changes the task's files or blackboard, so a validator may not hold it. */
  writes: boolean;
  /** The only kind of role that holds it. */
  only?: 'orchestrator' | 'analyst';
}

const TRAITS = {
  read_file: { files: 'read', shell: false, writes: false },
  list_files: { files: 'read', shell: false, writes: false },
  search_code: { files: 'read', shell: false, writes: false },
  parse_ast: { files: 'read', shell: false, writes: false },
  write_file: { files: 'write', shell: false, writes: true },
  edit_file: { files: 'write', shell: false, writes: true },
  delete_file: { files: 'write', shell: false, writes: true },
  run_test: { files: 'run', shell: true, writes: false },
  lint: { files: 'run', shell: true, writes: false },
  run_command: { files: 'write', shell: true, writes: true },
  calculate: { files: false, shell: false, writes: false },
  web_search: { files: false, shell: false, writes: false },
  fetch_url: { files: false, shell: false, writes: false },
  read_blackboard: { files: false, shell: false, writes: false },
  write_blackboard: { files: false, shell: false, writes: true },
  recall: { files: false, shell: false, writes: false },
  ask_human: { files: false, shell: false, writes: false },
  dispatch: { files: false, shell: false, writes: false, only: 'orchestrator' },
  query_state: { files: false, shell: false, writes: false, only: 'orchestrator' },
  query_trace: { files: false, shell: false, writes: false, only: 'analyst' },
  summarize_log: { files: false, shell: false, writes: false, only: 'analyst' },
} satisfies Record<string, BuiltInTraits>;

export type BuiltInToolName = keyof typeof TRAITS;

export const BUILT_IN_TOOLS: ReadonlyMap<string, BuiltInTraits> = new Map(Object.entries(TRAITS));

/** A model is offered these beside its tools, so no tool may take their names. */
export const ACTION_NAMES: readonly string[] = ['final_answer', 'need_reflection', 'handoff'];

/** Whether the list has the tool, by name or as `<server>.*`. */
export function includesTool(patterns: readonly string[], tool: string): boolean {
  return patterns.some(
    (pattern) => pattern === tool || (pattern.endsWith('.*') && tool.startsWith(pattern.slice(0, -1))),
  );
}
