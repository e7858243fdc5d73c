//! The integration tests: a module for each risk, all on real servers.
//!
//! A test that needs several nodes, a restart, signals or the server's files cannot run on a
//! container. It goes in a submodule named `binary_only`, unless `scripts/test` lists its module.

#[path = "../harness/mod.rs"]
mod harness;

mod atomic;
mod bad_input;
mod basics;
mod bulk;
mod churn;
mod clients;
mod clock_jumps;
mod cluster;
mod conditional_deletes;
mod damaged;
mod differential;
mod edge_cases;
mod expiry;
mod expiry_streams;
mod export;
mod extremes;
mod field_eviction;
mod fixtures;
mod harness_itself;
mod host_facts;
mod introspection;
mod memory;
mod missing_module;
mod native_hosts;
mod own_commands;
mod permissions;
mod persistence;
mod promotion;
mod rare_states;
mod recipes;
mod routing;
mod seen_as_hash;
mod settings;
mod support;
mod traffic;
