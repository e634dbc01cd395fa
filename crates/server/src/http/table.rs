//! The one way to declare a route: with its method and its rule.

use axum::Router;
use axum::handler::Handler;
use axum::http::Method;
use axum::middleware::{from_fn_with_state, map_request};
use axum::routing::{MethodFilter, MethodRouter, on};

use super::{Api, Identity, Rule, gate};
use crate::Server;

#[derive(Clone, Debug)]
pub struct Route {
    pub method: Method,
    /// With parameters in braces.
    pub path: &'static str,
    pub rule: Rule,
}

#[derive(Default)]
pub(super) struct Table(Vec<(Route, MethodRouter<Api>)>);

impl Table {
    pub(super) fn get<T: 'static>(
        self,
        path: &'static str,
        rule: Rule,
        handler: impl Handler<T, Api>,
    ) -> Self {
        self.add(Route { method: Method::GET, path, rule }, on(MethodFilter::GET, handler))
    }

    /// And POST, which Nomad takes for the same.
    pub(super) fn put<T: 'static>(
        self,
        path: &'static str,
        rule: Rule,
        handler: impl Handler<T, Api>,
    ) -> Self {
        self.only_put(path, rule, handler.clone())
            .add(Route { method: Method::POST, path, rule }, on(MethodFilter::POST, handler))
    }

    pub(super) fn only_put<T: 'static>(
        self,
        path: &'static str,
        rule: Rule,
        handler: impl Handler<T, Api>,
    ) -> Self {
        self.add(Route { method: Method::PUT, path, rule }, on(MethodFilter::PUT, handler))
    }

    pub(super) fn delete<T: 'static>(
        self,
        path: &'static str,
        rule: Rule,
        handler: impl Handler<T, Api>,
    ) -> Self {
        self.add(Route { method: Method::DELETE, path, rule }, on(MethodFilter::DELETE, handler))
    }

    pub(super) fn merge(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    fn add(mut self, route: Route, handler: MethodRouter<Api>) -> Self {
        self.0.push((route, handler));
        self
    }

    pub(super) fn routes(self) -> Vec<Route> {
        self.0.into_iter().map(|(route, _)| route).collect()
    }

    pub(super) fn into_router(self, server: &Server, identity: &Identity) -> Router<Api> {
        let mut router = Router::new();
        for (route, mut handler) in self.0 {
            if identity.access.is_some() {
                handler = handler
                    .route_layer(from_fn_with_state((server.clone(), route.rule), gate::admit));
            } else if route.rule != Rule::Open {
                handler = handler.route_layer(map_request(gate::refuse_if_expected));
            }
            router = router.route(route.path, handler);
        }
        router
    }
}
