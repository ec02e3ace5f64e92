/** NATS servers on loopback, and wires to and between them that can be cut. */
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { startCluster, startNats } from '../../test/support/nats.js';

/** A TCP relay. While it is cut nothing passes and nobody is told, as when a cable is pulled. */
async function startWire(target) {
  const links = new Set();
  let isCut = false;
  const server = createServer({ noDelay: true }, (near) => {
    if (isCut) return near.destroy();
    const far = connect({ port: target(), host: '127.0.0.1', noDelay: true });
    for (const link of [
      [near, far],
      [far, near],
    ]) {
      const [from, to] = link;
      links.add(link);
      from.on('error', () => {}).on('close', () => links.delete(link) && to.destroy());
      from.pipe(to);
    }
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return {
    address: `127.0.0.1:${server.address().port}`,
    cut() {
      isCut = true;
      for (const [from, to] of links) from.unpipe(to);
    },
    mend() {
      isCut = false;
      for (const [from, to] of links) from.unpipe(to).pipe(to);
    },
  };
}

/** Each route runs through a wire of its own. The address that a server advertises is cut, so there is no way round. */
async function startThree() {
  let ports;
  const nowhere = await startWire();
  nowhere.cut();
  const pairs = [0, 1, 2].flatMap((from) => [0, 1, 2].flatMap((to) => (from === to ? [] : { from, to })));
  for (const pair of pairs) pair.wire = await startWire(() => ports[pair.to]);
  const cluster = await startCluster({
    each({ name, routePort, routePorts }) {
      ports = routePorts;
      const routes = pairs
        .filter(({ from }) => ports[from] === routePort)
        .map(({ wire }) => `"nats://${wire.address}"`);
      const reach = `listen: "127.0.0.1:${routePort}", advertise: "${nowhere.address}", no_advertise: true`;
      return { config: `server_name: ${name}\ncluster { name: chaos, ${reach}, routes: [${routes}] }` };
    },
  });
  const wiresOf = (index) => pairs.filter(({ from, to }) => from === index || to === index).map(({ wire }) => wire);
  return cluster.nodes.map((node, index) => Object.assign(node, { wires: wiresOf(index) }));
}

export async function startNetwork(replicas) {
  const servers = replicas === 1 ? [await startNats()] : await startThree();
  return {
    servers,
    url: servers.map(({ url }) => url).join(','),
    version: /Version: +(\S+)/.exec(servers[0].log)[1],
    /** One client's own wires to all the servers. */
    wires: () => Promise.all(servers.map(({ port }) => startWire(() => port))),
    stop: () => Promise.all(servers.map((server) => server.stop())),
  };
}
