/** Every built-in tool. */
import { calculate } from './calculate.ts';
import { FILE_TOOLS } from './files/index.ts';
import { WEB_TOOLS } from './internet/index.ts';
import { TASK_TOOLS } from './task-tools.ts';
import type { BuiltIn } from './tool.ts';

export const BUILT_INS: BuiltIn[] = [...FILE_TOOLS, calculate, ...WEB_TOOLS, ...TASK_TOOLS];
