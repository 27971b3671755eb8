// A Sparkplug edge node of the group plant. Its arguments are the broker's URL, its name and its bdSeq.
// Each line of input is a JSON array: a method of the client and its arguments. It prints a line when
// it is connected, and one for each command that it gets.
import { createInterface } from 'node:readline';
import sparkplug from 'sparkplug-client';

const [serverUrl, edgeNode, bdSeq] = process.argv.slice(2);
const config = { serverUrl, edgeNode, groupId: 'plant', clientId: edgeNode + bdSeq, username: 'node', password: 'node' };

// The client makes its will as it is built, and has no setting for bdSeq.
const client = sparkplug.newClient(config);
client.client.end(true);
client.bdSeq = Number(bdSeq);
client.mqttOptions.will.payload = Buffer.from(client.encodePayload(client.getDeathPayload()));
client.init();

client.on('birth', () => client.subscribeTopic('ready', { qos: 0 }, () => console.log('connected')));
client.on('ncmd', ({ metrics }) => console.log(`${metrics[0].name} ${metrics[0].type} ${metrics[0].value}`));
for await (const line of createInterface({ input: process.stdin })) {
  const [method, ...args] = JSON.parse(line);
  client[method](...args);
}
process.exit();
