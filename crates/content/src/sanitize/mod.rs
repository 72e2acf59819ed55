//! Takes out of Markdown whatever would reach a host that is not allowed.
