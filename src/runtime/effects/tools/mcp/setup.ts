/** What every part of the MCP client is given about one server. */
import type { SdkLogger } from '@modelcontextprotocol/client';
import type { Logger } from 'pino';
import type { Redactor } from '../../../common/secrets.ts';
import type { Loop, McpServer } from '../../../config/loop.ts';

export interface ServerSetup<Config extends McpServer = McpServer> {
  name: string;
  config: Config;
  loop: Pick<Loop, 'file' | 'folder' | 'env'>;
  redactor: Pick<Redactor, 'text' | 'value'>;
  log: Pick<Logger, 'debug' | 'warn'>;
}

/** Left to itself, the SDK writes to the console, with no redaction. */
export function sdkLogger({ name, redactor, log }: ServerSetup): SdkLogger {
  const write = (line: unknown) => log.debug({ server: name, line: redactor.text(String(line)) }, 'MCP client');
  return { debug: write, warn: write };
}
