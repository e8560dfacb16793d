import { describe } from 'vitest';
import { MemoryStore } from '../support/memory-store.ts';
import { temporaryFolder } from '../support/sandbox.ts';
import { behavesAsAStore, openStoreAt } from './conformance.ts';

describe('the memory store', () => behavesAsAStore(() => new MemoryStore()));
describe('the directory store', () => behavesAsAStore(() => openStoreAt(`${temporaryFolder()}/not/yet/there`)));
