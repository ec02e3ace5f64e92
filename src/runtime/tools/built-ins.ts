/** Every built-in tool. */
import { TASK_TOOLS } from './task-tools.ts';
import type { BuiltIn } from './tool.ts';

export const BUILT_INS: BuiltIn[] = [...TASK_TOOLS];
