//! GitHub's GraphQL: classes, targets, repositories, and the ids that replies explain.

use esclusa_gate::{Decision, Policy, Situation, decide, policy::BuiltIn};
use serde_json::{Value, json};

use crate::{
    github::described,
    support::{JSON, in_session, request, said},
};

const COMMENT: &str = r#"addComment(input: {subjectId: "I_91", body: "hi"}) { clientMutationId }"#;
const WIDGET: &str = r#"repository(owner: "Acme", name: "Widget")"#;

fn judged(body: &Value) -> Decision {
    let policy = Policy::parse("scope.allow = ['github:acme/widget']").unwrap();
    let nodes = |_: &str, id: &str| match id {
        "R_w" => Some("acme/widget".to_owned()),
        "I_91" => Some("acme/widget#91".to_owned()),
        _ => None,
    };
    let action = request("POST api.github.com/graphql", JSON, &body.to_string());
    in_session(&policy, |it| decide(&action, &policy, &Situation { nodes: &nodes, ..it }))
}

fn query(text: impl AsRef<str>) -> Value {
    json!({ "query": text.as_ref() })
}

#[test]
fn a_query_passes_and_no_way_of_hiding_a_mutation_does() {
    let read = query("# mutation\n{ viewer { mutation: login } }");
    assert_eq!(said(&judged(&read)), "allowed private-read github:graphql");
    let both = format!("query A {{ viewer {{ login }} }} mutation B {{ {COMMENT} }}");
    let hidden = [
        query(format!("# query {{ viewer }}\rmutation {{ {COMMENT} }}")),
        query(format!("mutation {{ viewer: {COMMENT} }}")),
        query(format!(
            "mutation {{ ...F }} fragment F on Mutation {{ ... @skip(if: true) {{ {COMMENT} }} }}"
        )),
        json!([read, query(format!("mutation {{ {COMMENT} }}"))]),
        json!({ "query": both, "operationName": "B" }),
        json!({ "query": both, "operationName": "A" }),
    ];
    for body in hidden {
        assert_eq!(said(&judged(&body)), "disclose github:acme/widget#91", "{body}");
    }
    let stored = json!({ "persistedQuery": { "version": 1, "sha256Hash": "ab" } });
    let doubling: String =
        (0..60).map(|n| format!("fragment F{n} on Q {{ ...F{0} ...F{0} }}", n + 1)).collect();
    let unclear = [
        json!({ "extensions": stored }),
        json!({ "query": "{ viewer { login } }", "extensions": stored }),
        json!([]),
        query("subscription { events }"),
        query("mutation { somethingNew { id } }"),
        query("{ ...F } fragment F on Query { ...F }"),
        query(format!("{{ ...F0 }} {doubling} fragment F60 on Q {{ id }}")),
        query(format!(
            "mutation {{ ...F }} fragment F on M {{ {COMMENT} }} fragment F on M {{ __typename }}"
        )),
        query(
            r#"mutation { createIssue(input: {repositoryId: "R_x", repositoryId: "R_w"}) { id } }"#,
        ),
        query("mutation($id: ID) { createIssue(input: {repositoryId: $id}) { id } }"),
    ];
    for body in unclear {
        assert_eq!(said(&judged(&body)), "unknown", "{body}");
    }
}

#[test]
fn each_mutation_has_a_class_and_a_target_from_its_arguments() {
    let open =
        r#"mutation($id: ID = "R_w") { createPullRequest(input: {repositoryId: $id}) { id } }"#;
    let whole = "mutation($input: UpdateRefInput!) { updateRef(input: $input) { id } }";
    let commit = |path| {
        query(format!(
            r#"mutation {{ createCommitOnBranch(input: {{branch: {{repositoryNameWithOwner: "Acme/Widget", branchName: "Fix"}}, fileChanges: {{additions: [{{path: "{path}"}}]}}}}) {{ id }} }}"#
        ))
    };
    let cases = [
        (query(open), "allowed mutate github:acme/widget"),
        (json!({ "query": open, "variables": { "id": "R_Xy" } }), "mutate github:@id:R_Xy"),
        (json!({ "query": open, "variables": r#"{"id":"R_Xy"}"# }), "mutate github:@id:R_Xy"),
        (json!({ "query": open, "variables": { "id": null } }), "unknown"),
        (
            json!({ "query": whole, "variables": { "input": { "refId": "A", "force": true } } }),
            "irreversible github:@id:A",
        ),
        (
            query(
                r#"mutation { createRef(input: {repositoryId: "R\u005fw", name: "refs/heads/x"}) { id } }"#,
            ),
            "mutate github:acme/widget@x",
        ),
        (
            query(format!(
                r#"mutation {{ a: addStar(input: {{starrableId: "R_w"}}) {{ id }} {COMMENT} }}"#
            )),
            "disclose github:acme/widget github:acme/widget#91",
        ),
        (
            query(r#"mutation { deleteRef(input: {refId: "A"}) { id } }"#),
            "irreversible github:@deleteRef",
        ),
        (query("mutation { regenerateVerifiableDomainToken { id } }"), "mints-credential"),
        (commit("src/a.rs"), "mutate github:acme/widget@Fix"),
        (commit(".github/workflows/ci.yml"), "irreversible github:acme/widget@Fix"),
    ];
    for (body, wanted) in cases {
        assert_eq!(said(&judged(&body)), wanted, "{body}");
    }
}

#[test]
fn a_query_names_its_repositories_unless_it_can_reach_others() {
    let cases = [
        (
            format!("{{ viewer {{ login }} a: {WIDGET} {{ issues {{ nodes {{ body }} }} }} }}"),
            "acme/widget",
        ),
        (
            format!(r#"{{ {WIDGET} {{ id }} repository(owner: "o", name: "n") {{ id }} }}"#),
            "acme/widget o/n",
        ),
        (format!("{{ {WIDGET} {{ parent {{ name owner {{ login }} }} }} }}"), "acme/widget"),
        (format!("mutation {{ {COMMENT} }}"), "acme/widget"),
        (r#"{ node(id: "I_91") { id } }"#.into(), "acme/widget"),
        (r#"{ node(id: "I_1") { id } }"#.into(), "*"),
        (r#"{ repository: search(query: "a") { id } }"#.into(), "*"),
        ("{ viewer { repositories { nodes { name } } } }".into(), "*"),
        ("{ viewer { issues { nodes { body } } } }".into(), "*"),
        (format!(r#"{{ {WIDGET} {{ owner {{ repository(name: "n") {{ id }} }} }} }}"#), "*"),
        (format!("{{ {WIDGET} {{ parent {{ name: object {{ id }} }} }} }}"), "*"),
    ];
    for (text, wanted) in cases {
        assert_eq!(judged(&query(&text)).meaning.repositories.join(" "), wanted, "{text}");
    }
}

fn learnt(body: Value, data: Value) -> String {
    let reply = json!({ "data": data }).to_string();
    let pairs =
        judged(&body).meaning.lesson.map(|it| it.learn(reply.as_bytes())).unwrap_or_default();
    pairs.iter().map(|(id, name)| format!("{id}={name}")).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_reply_explains_an_id_only_where_the_service_itself_filled_it_in() {
    let cases = [
        ("id", json!({ "id": "A" }), "A=acme/widget"),
        (
            "x: issue(number: 9) { ... on Issue { y: id } }",
            json!({ "x": { "y": "A" } }),
            "A=acme/widget#9",
        ),
        (
            "issues { nodes { id number } }",
            json!({ "issues": { "nodes": [{ "id": "A", "number": 3 }] } }),
            "A=acme/widget#3",
        ),
        (
            "parent { id name owner { login } }",
            json!({ "parent": { "id": "A", "name": "N", "owner": { "login": "o" } } }),
            "A=o/n",
        ),
        // Text that a stranger wrote, or another thing's id, under a key that the caller chose.
        ("id: description real: id", json!({ "id": "B", "real": "A" }), "A=acme/widget"),
        ("issue: parent { id }", json!({ "issue": { "id": "B", "number": 9 } }), ""),
        (
            "issues { nodes { id number: databaseId } }",
            json!({ "issues": { "nodes": [{ "id": "B", "number": 9 }] } }),
            "",
        ),
        (
            "issueOrPullRequest(number: 9) { ... on PullRequest { id } ... on Issue { id: title } }",
            json!({ "issueOrPullRequest": { "id": "B" } }),
            "",
        ),
        ("issue(number: 9) { parent { id } }", json!({ "issue": { "parent": { "id": "B" } } }), ""),
    ];
    for (fields, data, wanted) in cases {
        let asked = query(format!("{{ {WIDGET} {{ {fields} }} }}"));
        assert_eq!(learnt(asked, json!({ "repository": data })), wanted, "{fields}");
    }
    let two = format!(
        r#"query A {{ {WIDGET} {{ id }} }} query B {{ repository(owner: "o", name: "n") {{ id }} }}"#
    );
    let picked = json!({ "query": two, "operationName": "B" });
    assert_eq!(learnt(picked, json!({ "repository": { "id": "B" } })), "B=o/n");
    let made =
        json!({ "createIssue": { "issue": { "id": "A", "url": "https://h.test/o/n/issues/4" } } });
    assert_eq!(learnt(query("mutation { createIssue { issue { id url } } }"), made), "A=o/n#4");
}

#[test]
fn the_packs_mutations_and_their_arguments_are_in_githubs_schema() {
    let schema = described("graphql-schema/schema.json");
    let types = schema.get("data").unwrap_or(&schema)["__schema"]["types"].as_array().unwrap();
    let find =
        |list: &Value, name: &str| list.as_array()?.iter().find(|it| it["name"] == name).cloned();
    let fields = &types.iter().find(|it| it["name"] == "Mutation").unwrap()["fields"];
    let has_input = |field: &Value, name: &str| {
        let input = &field["args"][0]["type"]["ofType"]["name"];
        find(&types.iter().find(|it| it["name"] == *input).unwrap()["inputFields"], name).is_some()
    };
    let pack: toml::Table = BuiltIn::named("github").unwrap().text.parse().unwrap();
    let texts = |value: Option<&toml::Value>| -> Vec<String> {
        let listed =
            value.map_or(&[][..], |it| it.as_array().map_or(std::slice::from_ref(it), |all| all));
        listed.iter().map(|it| it.as_str().unwrap().to_owned()).collect()
    };
    for line in pack["mutations"].as_array().unwrap() {
        let names = texts(line.get("match")).into_iter().flat_map(|it| spelled(&it));
        for name in names.filter(|name| !name.ends_with('*')) {
            let field = find(fields, &name).unwrap_or_else(|| panic!("there is no {name}"));
            for target in texts(line.get("target")).iter().filter(|it| !it.contains('?')) {
                for key in target.split("{arg.input.").skip(1) {
                    assert!(
                        has_input(&field, key.split([':', '}']).next().unwrap()),
                        "{name}: {key}"
                    );
                }
            }
        }
    }
}

fn spelled(text: &str) -> Vec<String> {
    let Some((before, rest)) = text.split_once('(') else { return vec![text.to_owned()] };
    let (choices, after) = rest.split_once(')').unwrap();
    choices.split('|').flat_map(|choice| spelled(&[before, choice, after].concat())).collect()
}
