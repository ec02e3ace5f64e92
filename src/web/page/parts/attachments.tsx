/** A task's attached files, or a tool's images. Each opens in full in a tab of its own. */
import type { Attachment } from '../../../protocol/attachment.ts';
import { href } from '../address.ts';

export const Attachments = ({ task, files }: { task: string; files: Attachment[] }) => (
  <ul class="attachments">
    {files.map((file, index) => {
      const address = href('/api/attachment', { task, hash: file.hash });
      return (
        <li key={index}>
          <a href={address} target="_blank" rel="noreferrer">
            {'width' in file && <img src={address} alt="" width={file.width} height={file.height} loading="lazy" />}
            {file.name}
          </a>
        </li>
      );
    })}
  </ul>
);
