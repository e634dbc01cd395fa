//! Routes.

use std::net::IpAddr;

use ipnet::IpNet;

use super::Routing;
use crate::message::{Attributes, CREATE, Message, array};
use crate::{During, Errno, Error, Family, address_from, octets, tolerate};

pub(super) const NEW_ROUTE: u16 = 24;
pub(super) const DELETE_ROUTE: u16 = 25;
const GET_ROUTE: u16 = 26;

const DESTINATION: u16 = 1;
const OUTPUT: u16 = 4;
const GATEWAY: u16 = 5;
const METRIC: u16 = 6;
const SOURCE: u16 = 7;
const METRICS: u16 = 8;
const NEXT_HOPS: u16 = 9;
const TABLE: u16 = 15;
const METRIC_MTU: u16 = 2;
const METRIC_ADVMSS: u16 = 8;

const MAIN: u8 = 254;
const BY_BOOT: u8 = 3;
const UNICAST: u8 = 1;
const SCOPE_LINK: u8 = 253;
const ANY_SCOPE: u8 = 255;
const ON_LINK: u32 = 0x4;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Route {
    pub destination: IpNet,
    pub gateway: Option<IpAddr>,
    pub link: u32,
}

/// What few routes have. None is the kernel's default.
#[derive(Debug, Clone, Copy, Default)]
pub struct RouteOptions {
    pub mtu: Option<u32>,
    pub advmss: Option<u32>,
    pub priority: Option<u32>,
    pub table: Option<u32>,
    pub scope: Option<u8>,
    /// For the packets that start here.
    pub source: Option<IpAddr>,
    /// The gateway is on the link, though in none of its subnets.
    pub is_on_link: bool,
}

impl Route {
    /// A route with several next hops counts as one route for each.
    fn read(body: &[u8], family: Family) -> Option<Vec<Self>> {
        let [found, prefix, _, _, _, _, _, UNICAST] = array(body, 0)? else { return None };
        let attributes = Attributes::after(12, body);
        let anywhere: &[u8] = if family == Family::V4 { &[0; 4] } else { &[0; 16] };
        let address = address_from(attributes.bytes(DESTINATION).unwrap_or(anywhere))?;
        let destination = IpNet::new(address, prefix).ok().filter(|_| found == family as u8)?;
        let by = |hop: Attributes, link| Self {
            destination,
            gateway: hop.bytes(GATEWAY).and_then(address_from),
            link,
        };
        // A next hop begins with its length, as an attribute does.
        let hops = attributes.nest(NEXT_HOPS).all().filter_map(|(_, hop)| {
            Some(by(Attributes::after(4, hop), u32::from_ne_bytes(array(hop, 0)?)))
        });
        Some(hops.chain(attributes.native(OUTPUT).map(|link| by(attributes, link))).collect())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DefaultRoute {
    pub link: u32,
    metric: u32,
}

impl DefaultRoute {
    pub(super) fn read(body: &[u8]) -> Option<Self> {
        let [_, 0, 0, _, MAIN, _, _, UNICAST] = array(body, 0)? else { return None };
        let attributes = Attributes::after(12, body);
        let first_hop = || array(attributes.bytes(NEXT_HOPS)?, 4).map(u32::from_ne_bytes);
        Some(Self {
            link: attributes.native(OUTPUT).or_else(first_hop)?,
            metric: attributes.native(METRIC).unwrap_or(0),
        })
    }
}

impl Routing {
    /// The preferred default route.
    pub fn default_route(&mut self, family: Family) -> Result<Option<DefaultRoute>, Error> {
        let read = |body: &[u8]| DefaultRoute::read(body).filter(|_| body[0] == family as u8);
        Ok(self.list_routes(family, read)?.into_iter().min_by_key(|route| route.metric))
    }

    /// The routes of every table.
    pub fn routes(&mut self, family: Family) -> Result<Vec<Route>, Error> {
        Ok(self.list_routes(family, |body| Route::read(body, family))?.concat())
    }

    /// The main table's routes through one link, each with its [source](RouteOptions::source).
    pub fn routes_on(
        &mut self,
        family: Family,
        link: u32,
    ) -> Result<Vec<(Route, Option<IpAddr>)>, Error> {
        let read = |body: &[u8]| {
            let mut hops = Route::read(body, family).filter(|_| body[4] == MAIN)?.into_iter();
            let source = Attributes::after(12, body).bytes(SOURCE).and_then(address_from);
            Some((hops.find(|route| route.link == link)?, source))
        };
        self.list_routes(family, read)
    }

    fn list_routes<T>(
        &mut self,
        family: Family,
        read: impl Fn(&[u8]) -> Option<T>,
    ) -> Result<Vec<T>, Error> {
        let header = [[family as u8, 0, 0, 0], [0; 4], [0; 4]].concat();
        let routes = self.socket.dump_whole(Message::new(GET_ROUTE, 0, &header), read);
        routes.during(|| "list the routes".into())
    }

    /// Adds a route, unless it is there.
    pub fn add_route(&mut self, route: &Route) -> Result<(), Error> {
        self.add_route_with(route, RouteOptions::default())
    }

    pub fn add_route_with(&mut self, route: &Route, options: RouteOptions) -> Result<(), Error> {
        let Route { destination, gateway, link } = *route;
        let scope = options.scope.unwrap_or(if gateway.is_none() { SCOPE_LINK } else { 0 });
        let header = [
            [Family::of(destination.addr()) as u8, destination.prefix_len(), 0, 0],
            [MAIN, BY_BOOT, scope, UNICAST],
            (if options.is_on_link { ON_LINK } else { 0 }).to_ne_bytes(),
        ];
        let request = Message::new(NEW_ROUTE, CREATE, &header.concat())
            .bytes(DESTINATION, &octets(destination.network()))
            .maybe(gateway, |request, gateway| request.bytes(GATEWAY, &octets(gateway)))
            .native(OUTPUT, link)
            .maybe(options.priority, |request, priority| request.native(METRIC, priority))
            .maybe(options.source, |request, source| request.bytes(SOURCE, &octets(source)))
            .maybe(options.table, |request, table| request.native(TABLE, table))
            .nest(METRICS, |metrics| {
                (metrics.maybe(options.mtu, |metrics, mtu| metrics.native(METRIC_MTU, mtu)))
                    .maybe(options.advmss, |metrics, size| metrics.native(METRIC_ADVMSS, size))
            });
        tolerate(self.socket.change(request), Errno::EXIST)
            .during(|| format!("add a route to {destination}"))
    }

    /// Removes a route from the main table, if it is there. With no `source`, any will do.
    pub fn delete_route(&mut self, route: &Route, source: Option<IpAddr>) -> Result<(), Error> {
        let Route { destination, gateway, link } = *route;
        let header = [
            [Family::of(destination.addr()) as u8, destination.prefix_len(), 0, 0],
            [MAIN, 0, ANY_SCOPE, 0],
            [0; 4],
        ];
        let request = Message::new(DELETE_ROUTE, 0, &header.concat())
            .bytes(DESTINATION, &octets(destination.network()))
            .maybe(gateway, |request, gateway| request.bytes(GATEWAY, &octets(gateway)))
            .maybe(source, |request, source| request.bytes(SOURCE, &octets(source)))
            .native(OUTPUT, link);
        tolerate(self.socket.change(request), Errno::SRCH)
            .during(|| format!("remove the route to {destination}"))
    }
}
