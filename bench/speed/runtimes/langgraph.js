/** LangGraph: a node for each of writer, tools and validator over a list of messages, checkpointed to SQLite. */
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { AIMessage, HumanMessage, ToolMessage } from '@langchain/core/messages';
import { END, MessagesDeltaValue, MessagesValue, START, StateGraph, StateSchema } from '@langchain/langgraph';
import { SqliteSaver } from '@langchain/langgraph-checkpoint-sqlite';
import { z } from 'zod';
import { reply, toolResult } from '../workload.js';

export async function open(folder, { sync, delta }) {
  const checkpointer = SqliteSaver.fromConnString(join(folder, 'checkpoints.db'));
  if (sync) checkpointer.db.pragma('synchronous=FULL');
  const State = new StateSchema({
    messages: delta ? MessagesDeltaValue : MessagesValue,
    round: z.number(),
    calls: z.number(),
  });

  function prepare({ rounds, toolCalls }) {
    const graph = new StateGraph(State)
      .addNode('writer', ({ calls }) => {
        const tool_calls = calls < toolCalls ? [{ id: `call${calls}`, name: 'look', args: { page: calls } }] : [];
        return { messages: [new AIMessage({ content: reply(), tool_calls })] };
      })
      .addNode('tools', ({ calls }) => ({
        messages: [new ToolMessage(toolResult(), `call${calls}`)],
        calls: calls + 1,
      }))
      .addNode('validator', ({ round }) => ({ messages: [new AIMessage(reply())], round: round + 1, calls: 0 }))
      .addEdge(START, 'writer')
      .addConditionalEdges('writer', ({ calls }) => (calls < toolCalls ? 'tools' : 'validator'))
      .addEdge('tools', 'writer')
      .addConditionalEdges('validator', ({ round }) => (round < rounds ? 'writer' : END))
      .compile({ checkpointer });
    return async () => {
      const config = { configurable: { thread_id: randomUUID() }, durability: 'sync', recursionLimit: 2000 };
      const { messages } = await graph.invoke(
        { messages: [new HumanMessage('Write a draft')], round: 0, calls: 0 },
        config,
      );
      return messages.length - 1;
    };
  }
  return {
    store: folder,
    prepare,
    settle: () => checkpointer.db.pragma('wal_checkpoint(TRUNCATE)'),
    close: () => checkpointer.db.close(),
  };
}
