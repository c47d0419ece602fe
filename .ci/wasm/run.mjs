// A panic in the module is a trap, which fails this script.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

const { instance } = await WebAssembly.instantiate(readFileSync(process.argv[2]));
assert.equal(instance.exports.frames_drawn(), 3);
console.log("ran on WebAssembly");
