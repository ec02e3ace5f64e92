/** Keeps one task up to date, and connects again whenever the server was away. */
import { useEffect, useState } from 'preact/hooks';
import type { FeedEvent, Row, TaskHeader } from '../../api.ts';
import { href } from '../address.ts';

const RETRY_MS = 1000;
const STREAMED_CHARS = 400;

export interface Feed {
  head?: TaskHeader;
  rows: Row[];
  /** The end of what a model is writing now. */
  writing?: { role: string; assignment: string; text: string };
  gone?: string;
}

/** What the views of a task are given. */
export interface TaskView extends Feed {
  head: TaskHeader;
  /** The user, the supervisor, then the roles. */
  lanes: string[];
  chosen: Row | undefined;
  query: URLSearchParams;
}

function applyEvent(feed: Feed, event: FeedEvent): Feed {
  const { rows, writing } = feed;
  switch (event.kind) {
    case 'gone':
      return { rows: [], gone: event.reason };
    case 'text': {
      const before = writing?.assignment === event.assignment_id && !event.restart ? writing.text : '';
      const text = `${before}${event.text}`.slice(-STREAMED_CHARS);
      return { ...feed, writing: { role: event.role, assignment: event.assignment_id, text } };
    }
    case 'task': {
      const { head, from } = event;
      const isWriting =
        head.outcome.status === 'running' && !event.rows.some((row) => row.assignment === writing?.assignment);
      return {
        head,
        rows: event.rows.length > 0 ? rows.slice(0, from).concat(event.rows) : rows,
        ...(isWriting && { writing }),
      };
    }
  }
}

export function useFeed(task: string): Feed {
  const [feed, setFeed] = useState<Feed>({ rows: [] });
  useEffect(() => {
    let source: EventSource | undefined;
    let timer: number | undefined;
    function disconnect(): void {
      source?.close();
      clearTimeout(timer);
    }
    // A browser keeps only six connections to a server, so a tab that is out of view gives its own up.
    function connect(): void {
      disconnect();
      if (document.hidden) return;
      source = new EventSource(href('/api/feed', { task }));
      source.onmessage = ({ data }) => setFeed((before) => applyEvent(before, JSON.parse(data)));
      source.onerror = () => {
        disconnect();
        timer = window.setTimeout(connect, RETRY_MS);
      };
    }
    connect();
    document.addEventListener('visibilitychange', connect);
    return () => {
      disconnect();
      document.removeEventListener('visibilitychange', connect);
    };
  }, [task]);
  return feed;
}
