// Turns figures into Markdown.

/**
 * @import { Case, Figures, Table } from "./cases.js"
 * @typedef {Record<string, Figures>} Results The medians of each contender in one case.
 */

/** @type {Record<string, string>} */
const headings = {
  calls: "Calls",
  cpuUs: "CPU µs/call",
  p50Us: "p50 µs",
  p99Us: "p99 µs",
  peakMB: "Peak MB",
  residentMB: "Resident MB",
  wakeUps: "Wake-ups",
  sessionKB: "KB/session",
  startMs: "First reply ms",
  wallMs: "Exit ms",
  moreUs: "More CPU µs/call",
  stepUs: "µs",
  cpuMs: "CPU ms",
};

/** @param {number} value */
const number = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });

/** @param {string[]} cells */
const row = (cells) => `| ${cells.join(" | ")} |`;

/** @param {string} title @param {string[]} labels @param {string[]} figures */
const head = (title, labels, figures) =>
  `\n## ${title}\n\n${row([...labels, ...figures])}\n${row([...labels.map(() => "---"), ...figures.map(() => "--:")])}`;

/**
 * The gateway's figure over the lowest of the other relays'.
 * @param {Results} results
 * @param {string} figure
 */
function ratio(results, figure) {
  const others = Object.keys(results).filter((name) => name !== "gateway" && name !== "direct");
  const best = Math.min(...others.map((name) => results[name][figure]));
  return best > 0 && best < Infinity && results.gateway ? results.gateway[figure] / best : undefined;
}

/** @param {Table} table */
export const tableHead = ({ title, columns }) =>
  head(
    title,
    ["Case", "Through"],
    columns.map((figure) => headings[figure]),
  );

/** @param {Table} table @param {Case} measured @param {Results} results */
export const caseRows = ({ columns }, measured, results) =>
  Object.entries(results).map(([name, figures], index) => {
    const cells = columns.map((figure) => {
      if (figures[figure] === undefined) return "";
      const times = name === "gateway" && figure !== "calls" && ratio(results, figure);
      return number(figures[figure]) + (times ? ` (${times.toFixed(2)}x)` : "");
    });
    return row([index === 0 ? measured.name : "", name, ...cells]);
  });

export const targetsHead = head("Targets", ["Case", "Figure"], ["At most", "Measured", "Verdict"]);

/** @param {string} name @param {Case} measured @param {Results} results */
export function targetRows(name, { ratios = {}, limits = {} }, results) {
  /** @param {Figures} targets @param {string} unit @param {(figure: string) => number | undefined} read */
  const judge = (targets, unit, read) =>
    Object.entries(targets).flatMap(([figure, most]) => {
      const value = read(figure);
      if (value === undefined) return [];
      return row([
        name,
        headings[figure],
        most + unit,
        number(value) + unit,
        value <= most ? "met" : "**missed**",
      ]);
    });
  return [
    ...judge(ratios, "x", (figure) => ratio(results, figure)),
    ...judge(limits, "", (figure) => results.gateway?.[figure]),
  ];
}
