import { MessageChannel, type MessagePort } from 'node:worker_threads';

const SMALLEST_WORTH_FREEING = 1 << 16;
let closedPort: MessagePort | undefined;

/**
 * Frees a large buffer now, which leaves it empty. The garbage collector would let dozens of megabytes pile up first,
 * each on fresh pages. Node 20 has no call for this, but memory that is transferred to a closed port is dropped.
 */
export function free({ buffer }: Uint8Array): void {
  // Small buffers share their memory with others.
  if (buffer.byteLength <= SMALLEST_WORTH_FREEING) return;
  if (!closedPort) {
    closedPort = new MessageChannel().port1;
    closedPort.close();
  }
  closedPort.postMessage(undefined, [buffer as ArrayBuffer]);
}
