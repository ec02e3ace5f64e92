/** The page's frame: the bar at the top, and the view that the address names. */
import { render } from 'preact';
import { useLayoutEffect, useState } from 'preact/hooks';
import { go, taskIn, updateQuery, useAddress } from './address.ts';
import { useQuery } from './client.ts';
import { useKeys } from './keys.ts';
import { Dialog } from './parts/dialog.tsx';
import { Button } from './parts/labels.tsx';
import { escapeInvisibleText } from './parts/value.tsx';
import { TaskPage } from './task/task.tsx';
import { Inbox } from './tasks/inbox.tsx';
import { TaskList } from './tasks/list.tsx';
import { Workers } from './workers.tsx';

/** By path. A task's page counts as a part of the first. */
const PAGES: Record<string, string> = { '/': 'Tasks', '/inbox': 'Inbox', '/workers': 'Workers' };

const SHORTCUTS = [
  ['j k', 'Next and previous message or task'],
  ['n p', 'Next and previous failure, retry or reflection'],
  ['Home End', 'First and last message'],
  ['1 2 3 4 5', 'Timeline, statechart, diff, cost, evidence'],
  ['f', 'Fork at the chosen message'],
  ['/', 'Search'],
  ['Esc', 'Close the chosen message'],
  ['t i w', 'Tasks, inbox, workers'],
] as const;

function ThemeSwitch() {
  const [theme, setTheme] = useState(localStorage.getItem('theme'));
  useLayoutEffect(() => {
    if (!theme) return;
    document.documentElement.style.colorScheme = theme;
    localStorage.setItem('theme', theme);
  }, [theme]);
  const isDark = () => (theme ? theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches);
  return (
    <button type="button" class="quiet" aria-label="Switch theme" onClick={() => setTheme(isDark() ? 'light' : 'dark')}>
      <span class="half-moon" />
    </button>
  );
}

function App() {
  const address = useAddress();
  const asked = useQuery('open', {}, { live: true });
  const [helping, setHelping] = useState(false);
  const task = taskIn(address);
  const page = task === undefined ? address.pathname : '/';
  const open = asked.value?.count ? `${asked.value.count}${asked.value.more ? '+' : ''}` : undefined;
  useLayoutEffect(() => {
    document.title = `${open ? `(${open}) ` : ''}${task ?? PAGES[page]} · Loopwright`;
  });
  useKeys({
    t: () => go('/'),
    i: () => go('/inbox'),
    w: () => go('/workers'),
    '/': () => document.querySelector<HTMLElement>('[type=search]')?.focus(),
    '?': () => setHelping(true),
  });

  return (
    <>
      <header class="bar">
        <a class="brand" href="/" aria-label="Loopwright">
          <img src="/assets/icon.svg" alt="" width="22" height="22" />
          <span>Loopwright</span>
        </a>
        <nav aria-label="Pages">
          {Object.entries(PAGES).map(([path, name]) => (
            <a key={path} href={path} aria-current={path === page && 'page'}>
              {name} {path === '/inbox' && open && <b class="badge">{open}</b>}
            </a>
          ))}
        </nav>
        <output class={asked.error ? 'link lost' : 'link'} title={asked.error}>
          {asked.error ? 'Reconnecting' : 'Live'}
        </output>
        <Button class="quiet wide" aria-label="Keyboard shortcuts" onClick={() => setHelping(true)} text="?" />
        <ThemeSwitch />
      </header>
      {task !== undefined && <TaskPage key={task} id={task} query={address.searchParams} />}
      {page === '/workers' && <Workers />}
      {page === '/inbox' && <Inbox key={address.search} query={address.searchParams} />}
      {task === undefined && page === '/' && <TaskList query={address.searchParams} open={open} />}
      {helping && (
        <Dialog title="Keyboard shortcuts" onClose={() => setHelping(false)}>
          <dl class="fields">
            {SHORTCUTS.map(([keys, what]) => (
              <div key={keys}>
                <dt>
                  {keys.split(' ').map((key) => (
                    <kbd key={key}>{key}</kbd>
                  ))}
                </dt>
                <dd>{what}</dd>
              </div>
            ))}
          </dl>
        </Dialog>
      )}
    </>
  );
}

// The server has answered the token with a cookie, so it need not stay where it could be copied with a link.
updateQuery({ token: undefined });
escapeInvisibleText();
render(<App />, document.body);
