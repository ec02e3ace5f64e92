/** A task's priority and labels. Each label leads to the tasks that share it. */
import type { Outcome } from '../../../protocol/outcome.ts';
import { href } from '../address.ts';

export const LABEL_FIELD = 'label.';

export const TaskTags = ({ task: { priority, labels = {} } }: { task: Pick<Outcome, 'priority' | 'labels'> }) => (
  <>
    {priority && <span class={priority === 'high' ? 'tag tone-retry' : 'tag'}>{priority} priority</span>}
    {Object.entries(labels).map(([key, value]) => (
      <a key={key} class="tag" href={href('/', { [LABEL_FIELD + key]: value })}>
        {key}={value}
      </a>
    ))}
  </>
);
