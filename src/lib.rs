//! A Redis module that gives hash fields their own TTLs.
