mod batch;
mod bulk_cancel;
mod dead_letters;
mod destination_request;
mod destination_view;
mod destinations;
mod export;
mod holds;
mod reminders;
mod timers;
mod users;

use std::sync::Arc;

use axum::Json;
use sennight_channels::SendingServices;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub fn all() -> OpenApiRouter<Arc<SendingServices>> {
    OpenApiRouter::new()
        .routes(routes!(health))
        .routes(routes!(
            reminders::put_reminder,
            reminders::get_reminder,
            reminders::patch_reminder,
            reminders::cancel_reminder
        ))
        .routes(routes!(reminders::create_reminder, reminders::list_reminders, bulk_cancel::cancel_reminders))
        .routes(routes!(reminders::list_reminder_deliveries))
        .routes(routes!(holds::put_hold, holds::get_hold, holds::patch_hold))
        .routes(routes!(holds::list_holds))
        .routes(routes!(holds::confirm_hold))
        .routes(routes!(holds::release_hold))
        .routes(routes!(holds::list_hold_deliveries))
        .routes(routes!(users::put_profile, users::get_profile, users::patch_profile, users::erase_user))
        .routes(routes!(batch::batch))
        .routes(routes!(
            destinations::put_destination,
            destinations::get_destination,
            destinations::patch_destination,
            destinations::delete_destination
        ))
        .routes(routes!(destinations::list_destinations))
        .routes(routes!(destinations::pause_destination))
        .routes(routes!(destinations::resume_destination))
        .routes(routes!(destinations::test_destination))
        .routes(routes!(destinations::rotate_secret))
        .routes(routes!(dead_letters::list_dead_letters))
        .routes(routes!(dead_letters::redrive_dead_letters))
        .routes(routes!(dead_letters::discard_dead_letters))
        .routes(routes!(export::export))
}

#[derive(serde::Serialize, utoipa::ToSchema)]
struct Health {
    status: &'static str,
    version: &'static str,
}

/// Check that the API is up
#[utoipa::path(get, path = "/health", tag = "meta", responses((status = 200, description = "It is.", body = Health)))]
async fn health() -> Json<Health> {
    Json(Health { status: "ok", version: env!("CARGO_PKG_VERSION") })
}
