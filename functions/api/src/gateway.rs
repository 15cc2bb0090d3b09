//! API Gateway's events. `lambda_http` parses their path and query as a URL, and neither is quite one.

use axum::Router;
use axum::extract::Request;
use lambda_http::request::LambdaRequest;
use lambda_http::tower::ServiceExt;
use lambda_http::{Adapter, Error, LambdaEvent, RequestExt, service_fn};
use sennight_wire::BadName;
use url::Url;

use crate::problem::{Problem, Reply};

pub async fn serve(router: Router) -> Result<(), Error> {
    lambda_runtime::run(service_fn(|event| answer(router.clone(), event))).await
}

pub async fn answer(router: Router, mut event: LambdaEvent<LambdaRequest>) -> Result<impl serde::Serialize, Error> {
    // A character such as `<` in the query would make `lambda_http` panic, before any key was checked.
    if let LambdaRequest::ApiGatewayV2(request) = &mut event.payload {
        let mut url = Url::parse("http://gateway/")?;
        url.set_query(request.raw_query_string.as_deref());
        request.raw_query_string = url.query().map(str::to_owned);
    }
    Ok(Adapter::from(router).oneshot(event).await?)
}

/// The gateway has already decoded the path once. Parsed as a URL, `a%23b` would name the id `a`, and an id with
/// `..` in it would name another route.
pub(crate) fn check_path(request: &Request) -> Reply<()> {
    let changes_meaning = |segment: &str| {
        let climbs = matches!(segment.to_ascii_lowercase().replace("%2e", ".").as_str(), "." | "..");
        climbs || segment.contains(|c: char| c <= ' ' || matches!(c, '?' | '#' | '\\'))
    };
    match request.raw_http_path().split('/').any(changes_meaning) {
        true => Err(Problem::invalid("path", format!("in a user, id or name, {BadName}"))),
        false => Ok(()),
    }
}
