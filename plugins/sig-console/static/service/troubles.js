import { countOf, isActive } from '../alarms/verdict.js';
import { formatAge, formatCount, plural } from '../common/format.js';

/** @import { AlarmList } from '../alarms/list.js' */
/** @import { Instance } from '../shell/host.js' */
/** @import { Drawing } from './graph.js' */

/** A failure stays red for this long after the last one. Then its cause counts as mended. */
const FAILING_MS = 5 * 60_000;
/** A sink always has signals on their way. They count as a backlog once the oldest has waited this long. */
const BACKLOG_MS = 2000;

/**
 * @param {number | undefined} last When a signal last failed, if the caller may know.
 * @param {number} now
 */
export const isFailing = (last, now) => last === undefined || now - last < FAILING_MS;

/**
 * Returns an instance's alarms that are raised and not shelved, and the host's problems with it.
 * @param {AlarmList} list
 * @param {string} service
 * @param {string} instance
 */
export function wrongWith({ answer }, service, instance) {
  const here = (/** @type {{ service?: string, instance?: string }} */ item) => item.service === service && item.instance === instance;
  return { raised: countOf(answer?.counts ?? [], (count) => here(count) && isActive(count)), problems: (answer?.problems ?? []).filter(here) };
}

/** @param {Instance} instance */
export function describeBacklog({ backlog = 0, backlog_age_ms: age = 0 }) {
  return backlog > 0 ? `${plural(backlog, 'signal')} to deliver; the oldest has waited ${formatAge(age / 1000)}` : '';
}

/**
 * Returns the worst that a node of the graph has to show.
 * @param {Instance} instance
 * @param {ReturnType<typeof wrongWith>} wrong
 * @param {number} now
 * @returns {ReturnType<Drawing['troubles']['get']>}
 */
export function troubleOf(instance, { raised, problems }, now) {
  const { failed = 0, last_failure: last, backlog = 0, backlog_age_ms: age = 0 } = instance;
  const failing = failed > 0 && isFailing(last?.t, now);
  const reason = (failing && last?.reason) || problems[0]?.reason || '';
  if (raised > 0) return { badge: `${formatCount(raised)} in alarm`, reason, tone: failing ? undefined : 'alarm' };
  if (backlog > 0 && age >= BACKLOG_MS) return { badge: `${formatCount(backlog)} waiting`, reason: reason || describeBacklog(instance), tone: failing ? undefined : 'wait' };
  if (failing) return { badge: plural(failed, 'failure'), reason };
  if (problems.length > 0) return { badge: 'problem', reason };
  return failed > 0 ? { badge: `${formatCount(failed)} failed earlier`, reason: '', tone: 'earlier' } : undefined;
}
