/** The code of each built-in tool, by name. A tool that needs a heavy library imports it inside `run`. */
import type { BuiltInToolName } from '../../../protocol/tool-names.ts';
import { calculate } from './calculate.ts';
import { lint, runCommand, runTest } from './files/commands.ts';
import { parseAst } from './files/parse-ast.ts';
import { listFiles, readFile } from './files/read.ts';
import { searchCode } from './files/search.ts';
import { deleteFile, editFile, writeFile } from './files/write.ts';
import { fetchUrl, webSearch } from './internet/web-tools.ts';
import * as task from './task-tools.ts';
import type { BuiltInTool } from './tool.ts';

const CODE: Record<BuiltInToolName, BuiltInTool> = {
  read_file: readFile,
  list_files: listFiles,
  search_code: searchCode,
  parse_ast: parseAst,
  write_file: writeFile,
  edit_file: editFile,
  delete_file: deleteFile,
  run_test: runTest,
  lint: lint,
  run_command: runCommand,
  calculate: calculate,
  web_search: webSearch,
  fetch_url: fetchUrl,
  read_blackboard: task.readBlackboard,
  write_blackboard: task.writeBlackboard,
  recall: task.recall,
  ask_human: task.askHuman,
  dispatch: task.dispatch,
  query_state: task.queryState,
  query_trace: task.queryTrace,
  summarize_log: task.summarizeLog,
};

export const BUILT_IN_CODE: ReadonlyMap<string, BuiltInTool> = new Map(Object.entries(CODE));
