// What every module does, whatever it is for: the lifeline, the gRPC server and the handshake.
import { rmSync } from 'node:fs';
import { Socket } from 'node:net';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

import grpc from '@grpc/grpc-js';
import { loadSync } from '@grpc/proto-loader';

const PROTOCOL_VERSION = 1;
const LIFELINE = 3;
// A module that lives elsewhere keeps a copy of this folder.
const PROTO_DIR = fileURLToPath(new URL('../../../proto', import.meta.url));

/**
 * Serves the Module service until the host ends the process.
 * @param {grpc.UntypedServiceImplementation} calls
 */
export function serve(calls) {
  const dir = process.env.PLUGIN_UNIX_SOCKET_DIR;
  if (process.env.SIGHOST_MODULE !== '1' || !dir) {
    console.error(`This is a sighost module. The host runs it:\n\n  sighost -m 8080 --module ${process.argv[1]}`);
    process.exit(1);
  }
  holdLifeline(dir);

  const contract = loadSync('sighost/v1/module.proto', { includeDirs: [PROTO_DIR], defaults: true });
  const server = new grpc.Server();
  server.addService(/** @type {grpc.ServiceDefinition} */ (contract['sighost.v1.Module']), calls);
  const socket = join(dir, 'module');
  server.bindAsync(`unix:${socket}`, grpc.ServerCredentials.createInsecure(), (error) => {
    if (error) throw error;
    console.log(`1|${PROTOCOL_VERSION}|unix|${socket}|grpc`);
  });
}

/** @param {string} dir */
function holdLifeline(dir) {
  const end = () => {
    rmSync(dir, { recursive: true, force: true });
    process.kill(0, 'SIGKILL');
  };
  new Socket({ fd: LIFELINE }).on('error', end).on('end', end).resume();
}

/**
 * Makes a call's handler of a function. What it throws, the operator sees.
 * @template Request
 * @param {(request: Request) => object | void | Promise<object | void>} answer
 * @returns {grpc.handleUnaryCall<Request, object>}
 */
export function unary(answer) {
  return async (call, reply) => {
    try {
      reply(null, (await answer(call.request)) ?? {});
    } catch (error) {
      reply({ code: grpc.status.FAILED_PRECONDITION, details: error instanceof Error ? error.message : String(error) });
    }
  };
}

/**
 * Writes a line to the host's log.
 * @param {'debug' | 'info' | 'warn' | 'error'} level
 * @param {string} message
 * @param {object} [fields]
 */
export function log(level, message, fields) {
  console.error(JSON.stringify({ '@level': level, '@message': message, ...fields }));
}
