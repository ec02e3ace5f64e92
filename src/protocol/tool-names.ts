/** The built-in tools by name, with what a loop file's rules need to know of each. */

export interface BuiltInTraits {
  /** It works on the task's files, so listing it gives the loop a workspace. */
  files: boolean;
  /** It changes the task's files or blackboard, so a validator may not hold it. */
  writes: boolean;
  /** The only kind of role that holds it. */
  only?: 'orchestrator' | 'analyst';
}

const TRAITS = {
  read_file: { files: true, writes: false },
  list_files: { files: true, writes: false },
  search_code: { files: true, writes: false },
  parse_ast: { files: true, writes: false },
  write_file: { files: true, writes: true },
  edit_file: { files: true, writes: true },
  delete_file: { files: true, writes: true },
  run_test: { files: true, writes: false },
  lint: { files: true, writes: false },
  run_command: { files: true, writes: true },
  calculate: { files: false, writes: false },
  web_search: { files: false, writes: false },
  fetch_url: { files: false, writes: false },
  read_blackboard: { files: false, writes: false },
  write_blackboard: { files: false, writes: true },
  recall: { files: false, writes: false },
  ask_human: { files: false, writes: false },
  dispatch: { files: false, writes: false, only: 'orchestrator' },
  query_state: { files: false, writes: false, only: 'orchestrator' },
  query_trace: { files: false, writes: false, only: 'analyst' },
  summarize_log: { files: false, writes: false, only: 'analyst' },
} satisfies Record<string, BuiltInTraits>;

export const BUILT_IN_TOOLS: ReadonlyMap<string, BuiltInTraits> = new Map(Object.entries(TRAITS));

/** A model is offered these beside its tools, so no tool may take their names. */
export const ACTION_NAMES: readonly string[] = ['final_answer', 'need_reflection', 'handoff'];

/** Whether the list has the tool, by name or as `<server>.*`. */
export function lists(patterns: readonly string[], tool: string): boolean {
  return patterns.some(
    (pattern) => pattern === tool || (pattern.endsWith('.*') && tool.startsWith(pattern.slice(0, -1))),
  );
}
