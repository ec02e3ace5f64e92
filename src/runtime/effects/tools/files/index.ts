/** The built-in tools that work on a task's files. */
import type { BuiltIn } from '../tool.ts';
import { lint, runCommand, runTest } from './commands.ts';
import { parseAst } from './parse-ast.ts';
import { listFiles, readFile } from './read.ts';
import { searchCode } from './search.ts';
import { deleteFile, editFile, writeFile } from './write.ts';

export const FILE_TOOLS: BuiltIn[] = [
  readFile,
  listFiles,
  searchCode,
  parseAst,
  writeFile,
  editFile,
  deleteFile,
  runTest,
  lint,
  runCommand,
];
