/** The keys of an MCP server in a loop file. They include those that servers' READMEs give for other clients. */
import { z } from 'zod';
import { Argv, Text, Url } from './loop-file-values.ts';

export const McpOAuth = z.strictObject({
  grant: z
    .enum(['authorization_code', 'client_credentials'])
    .optional()
    .describe('client_credentials needs no person. Default: a person signs in with `loopwright login`'),
  client_id: Text.optional().describe('Of a registered application. Default: `login` registers one'),
  client_secret: Text.optional().describe("That application's secret"),
  issuer: Url.optional().describe('The only authorization server that may be given the client_id and secret'),
  scope: Text.optional().describe('With spaces between scopes. Default: what the server asks for'),
  port: z.int().min(1).max(65_535).optional().describe('Of the redirect, http://127.0.0.1:PORT/callback. Default: any'),
});
export type McpOAuth = z.infer<typeof McpOAuth>;

export const FileMcpServer = z.strictObject({
  command: z.union([Text, Argv]).optional().describe('The program that serves it over standard input and output'),
  args: z.array(z.string()).optional().describe("That program's arguments"),
  env: z.record(z.string(), z.string()).optional().describe('Variables for that program'),
  cwd: Text.optional().describe("Where that program starts. Default: the loop file's folder"),
  url: Url.optional().describe('In place of `command`: its HTTP address'),
  headers: z.record(z.string(), z.string()).optional().describe('Headers for that address'),
  oauth: McpOAuth.optional().describe('How to sign in at that address, where the defaults do not do'),
  type: z
    .enum(['stdio', 'http', 'streamable-http', 'sse'])
    .optional()
    .describe('The transport. Default: whichever the server speaks'),
  disabled: z.boolean().optional().describe('It is never started, and no role may list its tools'),
});
export type FileMcpServer = z.infer<typeof FileMcpServer>;
