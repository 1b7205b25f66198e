// The child process of a scripted server: it joins its stdin and stdout to the test's socket.
//
// Its first line tells the test about itself. A line from the test that starts with a NUL is an order.
import { closeSync, writeSync } from "node:fs";
import net from "node:net";

const socket = net.connect(process.argv[2]);
socket.write(
  `${JSON.stringify({ pid: process.pid, env: process.env, cwd: process.cwd(), args: process.argv.slice(3) })}\n`,
);
process.stdin.pipe(socket, { end: false });
process.stdin.on("end", () => process.exit(0));
socket.on("close", () => process.exit(0));
socket.on("error", () => {});
process.stdout.on("error", () => {});

const orders = {
  exit: (status) => process.stdout.write("", () => process.exit(status)),
  stderr: (text) => process.stderr.write(text),
  stopReading: () => process.stdin.unpipe(socket).pause(),
  closeStdin: () => {
    process.stdin.destroy();
    closeSync(0);
    writeSync(2, "stdin is closed\n");
  },
};

let pieces = [];
socket.on("data", (bytes) => {
  for (let end; (end = bytes.indexOf("\n")) >= 0; bytes = bytes.subarray(end + 1)) {
    const line = Buffer.concat([...pieces, bytes.subarray(0, end + 1)]);
    pieces = [];
    if (line[0] === 0) {
      const [order, value] = JSON.parse(line.subarray(1));
      orders[order](value);
    } else {
      process.stdout.write(line);
    }
  }
  pieces.push(bytes);
});
