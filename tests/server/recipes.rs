//! Runs the recipes of `docs/recipes.md` as they are printed.

use crate::harness::Server;

const PAGE: &str = include_str!("../../docs/recipes.md");

/// In a reply, `…` stands for a number, and `<id>` for the id of a stream entry, which is then kept in `id`.
fn fits(mut reply: &str, mut printed: &str, id: &mut String) -> bool {
    while let Some((at, hole)) = ["…", "<id>"].into_iter().filter_map(|hole| Some((printed.find(hole)?, hole))).min()
    {
        let Some(rest) = reply.strip_prefix(&printed[..at]).filter(|rest| rest.starts_with(char::is_numeric)) else {
            return false;
        };
        reply = rest.trim_start_matches(|c: char| c.is_numeric() || c == '-');
        if hole == "<id>" {
            *id = rest[..rest.len() - reply.len()].into();
        }
        printed = &printed[at + hole.len()..];
    }
    reply == printed
}

#[test]
fn each_recipe_gives_the_replies_that_it_prints() {
    let recipes: Vec<_> = PAGE.split("```").skip(1).step_by(2).collect();
    assert_eq!(recipes.len(), 4);
    for recipe in recipes {
        let server = Server::builder().without_takeover().start();
        let (mut client, mut id) = (server.client(), String::new());
        let lines = recipe.strip_prefix("redis\n").unwrap().replace("\n    ->", " ->");
        for line in lines.lines().filter(|line| !line.starts_with('#')) {
            let (command, printed) = line.split_once(" -> ").expect(line);
            let reply = client.call(command.replace("<id>", &id)).to_string();
            assert!(fits(&reply, printed, &mut id), "{line}\ngot: {reply}");
        }
    }
}
