// What a TypeScript user of the packed client writes. The test compiles it with --strict.
import { Client, SighostError, stringify, type Gap, type Signal } from 'sighost';

const client = new Client('http://127.0.0.1:8080', { transport: 'feed' });
const subscription = client.subscribe('cold/*', {
  json: true,
  onSignal: (signal: Signal) => console.log(signal.terminal?.length, signal.t.toFixed(), stringify(signal.value)),
  onGap: (gap: Gap) => console.log(gap.kind, gap.exact === false),
  onError: (error) => console.log(error instanceof SighostError && error.code),
});
subscription.close();

// @ts-expect-error There is no such transport.
new Client('http://127.0.0.1:8080', { transport: 'sse' });
// @ts-expect-error A subscription needs onSignal.
client.subscribe('main/counter', {});
