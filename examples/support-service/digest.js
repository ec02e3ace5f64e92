/** The digest's tool. Its day ends at the schedule's tick, however late the task runs. */
import { defineTool } from 'loopwright';
import { z } from 'zod';
import { find, mailer } from './desk.js';

const DAY_MS = 24 * 60 * 60 * 1000;

const listReplies = defineTool({
  name: 'list_replies',
  description: 'Lists the replies that customers were sent in the last day.',
  parameters: z.object({}),
  effect: 'read',
  async run(_, call) {
    const until = Date.parse(call.taskContext?.tick) || Date.now();
    const emails = await find('/emails', {}, call);
    return emails.filter(({ to, at }) => to !== 'team' && at > until - DAY_MS && at <= until).map(({ text }) => text);
  },
});

export default { tools: [listReplies], roles: [mailer] };
