/** The one door through which every tool call goes: built-in, users' and MCP. */
import type { ToolSpec } from '../../../protocol/chat.ts';
import type { Call, Observation } from '../../../protocol/steps.ts';
import type { LocalRole } from '../../config/loop.ts';
import type { CallSite } from './tool.ts';

/** The tools of one assignment: those that its pinned role lists, none of which may exceed the local role's. */
export interface ToolSet {
  specs: ToolSpec[];
  /** Normalises and checks the arguments, and classes the call. Never rejects: a bad call gets `error`. */
  validate(tool: string, args: unknown): Promise<Call>;
  /**
   * Runs a validated call. Never rejects: a throw, a timeout or an abort is an error observation. The result is plain,
   * well-formed JSON within the size limit, and has `tree` if the call changed the task's files.
   */
  run(call: Call, site: CallSite, defaultTimeoutMs: number): Promise<Omit<Observation, 'call'>>;
}

export interface ToolRegistry {
  /** `mismatch`: a pinned tool is not the local role's. `transient`: an MCP server cannot be reached. */
  toolSet(pinned: string[], role: LocalRole): Promise<ToolSet | { kind: 'mismatch' | 'transient'; reason: string }>;
  /** Ends MCP sessions and their processes. */
  close(): Promise<void>;
}
