#!/usr/bin/env node
const { isBuilt, load } = require('./load.js');

if (!isBuilt()) {
  console.error('tfbaton is not built yet. Run "npm run build" in its folder.');
  process.exit(69);
}
load('tfbaton.cjs');
