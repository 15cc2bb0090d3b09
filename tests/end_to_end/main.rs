//! The production handlers on the embedded stack, driven through the API. The tests move the clock, and never sleep.

mod bad_input;
mod batches;
mod bill;
mod channels;
mod dead_letters;
mod destinations;
mod edits;
mod gateway;
mod holds;
mod horizon;
mod isolation;
mod joint_writes;
mod lifecycle_model;
mod lists;
mod metrics;
mod openapi;
mod races;
mod rate_limits;
mod relay;
mod retries;
mod sealed_accounts;
mod series;
mod sockets;
mod survival;
mod template;
mod times;
mod users;

const REMINDER: &str = "/v1/users/ada/reminders/r";
const HISTORY: &str = "/v1/users/ada/reminders/r/deliveries";
const HOLD: &str = "/v1/users/ada/holds/h";
const CONFIRM: &str = "/v1/users/ada/holds/h/confirm";
const RELEASE: &str = "/v1/users/ada/holds/h/release";
