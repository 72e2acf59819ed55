//! The stock AWS CLI and boto3 with dummy keys, against MinIO.

use std::fs;

use esclusa_testkit::Seen;
use serde_json::json;

use crate::{
    aws::{Cloud, ID, KEY, user_and_signer},
    internet::assert_kept,
    server::Server,
    support::{inside, noise, outside, write},
};

const POLICY: &str = r#"
[credential.aws]
kind = "aws"
services = ["s3"]

[service.shed]
hosts = ["shed.s3.us-east-1.amazonaws.com", "shed.s3.amazonaws.com"]
credential = "aws"
routes = [
  { match = "GET /**", class = "private-read" },
  { match = "PUT /**", class = "mutate", target = "files" },
  { match = "POST /**", class = "mutate", target = "files" },
]

[scope]
allow = ["shed:files"]
"#;

/// `secret` gives what to store, from a way to run the CLI at MinIO itself with the real key.
pub fn storage(
    policy: &str,
    secret: impl FnOnce(&dyn Fn(&str) -> String) -> String,
) -> (Cloud, Server) {
    let (rig, signer) = user_and_signer();
    let minio = Server::minio(&rig, ID, KEY);
    let door = minio.door;
    let keys = format!("AWS_ACCESS_KEY_ID={ID} AWS_SECRET_ACCESS_KEY={KEY}");
    let aws =
        format!("{keys} aws --region us-east-1 --endpoint-url http://127.0.0.1:{}", door.port);
    let secret = secret(&|call| outside(&rig, &format!("{aws} {call}")));
    (Cloud::before(door, rig, signer, &secret, policy), minio)
}

fn with_the_real_key() -> (Cloud, Server) {
    storage(POLICY, |_| format!("{ID}:{KEY}"))
}

fn sent(cloud: &Cloud, method: &str) -> Vec<Seen> {
    cloud.internet.sites.seen().into_iter().filter(|seen| seen.method == method).collect()
}

#[test]
fn boto_stores_hashed_unsigned_and_trailer_checked_bodies_both_held_and_streamed() {
    let (cloud, _minio) = with_the_real_key();
    write(&cloud.rig.work, "client.py", include_str!("programs/boto_client.py"));
    write(&cloud.rig.work, "small", noise(1000));
    write(&cloud.rig.work, "large", noise(3 << 20));
    let script = "for way in hashed unsigned trailer; do for file in small large; do
        python3 client.py $way $file; done; done";
    assert_eq!(inside(&cloud.rig, &[], script), ["same two  spaces"; 6].join("\n"));

    let puts = sent(&cloud, "PUT");
    let payloads: Vec<_> = puts.iter().map(|put| put.header("x-amz-content-sha256")).collect();
    assert_eq!([payloads[0].len(), payloads[1].len()], [64; 2]);
    assert_eq!(payloads[2..4], ["UNSIGNED-PAYLOAD"; 2]);
    assert_eq!(payloads[4..], ["STREAMING-UNSIGNED-PAYLOAD-TRAILER"; 2]);
    // S3 takes a plain body only with its length.
    for put in &puts[..4] {
        assert_eq!(put.header("content-length"), put.body.len().to_string());
    }
    // Some releases of MinIO do not check the signature of a body with a trailer.
    for put in &puts[4..] {
        assert_eq!(cloud.signer.door.pass(put).status(), 200);
    }
}

#[test]
fn a_file_goes_up_in_parts_and_comes_back_in_ranges() {
    let (cloud, _minio) = with_the_real_key();
    let content = noise(17 << 20);
    write(&cloud.rig.work, "large", &content);
    let script = "aws s3 cp --quiet large s3://shed/large; aws s3 cp --quiet s3://shed/large back
        aws s3api get-object --bucket shed --key large --range bytes=100-199 piece; env";
    let saw = inside(&cloud.rig, &[], script);
    assert!(fs::read(cloud.rig.work.join("back")).unwrap() == content);
    assert_eq!(fs::read(cloud.rig.work.join("piece")).unwrap(), content[100..200]);
    assert_eq!(sent(&cloud, "PUT").iter().filter(|put| put.path.contains("partNumber")).count(), 3);
    assert_eq!(sent(&cloud, "GET").iter().filter(|get| !get.header("range").is_empty()).count(), 4);
    assert_kept(&cloud.rig, &saw, &[KEY]);
}

#[test]
fn keys_with_odd_characters_are_stored_listed_and_read() {
    let (cloud, _minio) = with_the_real_key();
    let names = ["a b", "a+b", "añil/☂ é", "100% (a=b&c)", "~x*y!'z", "a%2Fb", "what?#;,@$"];
    names.iter().for_each(|name| write(&cloud.rig.work.join("up"), name, name));
    write(&cloud.rig.work, "up/empty", "");
    let script = "aws s3 sync --only-show-errors up 's3://shed/o d+d/'
        aws s3 sync --only-show-errors 's3://shed/o d+d/' down; diff -r up down; ls down | wc -l";
    assert_eq!(inside(&cloud.rig, &[], script), "8");
}

/// MinIO takes no such key, and S3 does.
#[test]
fn a_key_with_doubled_slashes_is_signed_as_it_is() {
    let cloud = Cloud::new(POLICY);
    inside(&cloud.rig, &[], "aws s3api put-object --bucket shed --key '/a//b c/'");
    assert_eq!(cloud.internet.sites.paths(), ["//a//b%20c/"]);
    assert_eq!(cloud.signer.door.state("accepted"), json!([format!("{ID} us-east-1 s3")]));
}

#[test]
fn a_gzipped_object_comes_back_as_it_was_stored() {
    let (cloud, _minio) = with_the_real_key();
    let script = "seq 5000 | gzip > page.gz
        aws s3 cp --only-show-errors --content-encoding gzip page.gz s3://shed/page
        aws s3 cp --only-show-errors s3://shed/page back; cmp page.gz back";
    inside(&cloud.rig, &[], script);
}

#[test]
fn a_session_that_minio_issued_is_accepted() {
    let mut parts = Vec::new();
    let (cloud, _minio) = storage(POLICY, |aws| {
        let issued =
            aws("sts assume-role --role-arn arn:minio:iam:::role/any --role-session-name me \
            --query 'Credentials.[AccessKeyId,SecretAccessKey,SessionToken]' --output text");
        parts.extend(issued.split('\t').map(str::to_owned));
        parts.join(":")
    });
    let script = "echo rake | aws s3 cp - s3://shed/tool; aws s3 cp s3://shed/tool -; env";
    let saw = inside(&cloud.rig, &[], script);
    assert!(saw.starts_with("rake\n"), "{saw}");
    assert_kept(&cloud.rig, &saw, &[&parts[1], &parts[2]]);
}

#[test]
fn a_wrong_key_in_the_vault_is_rejected_by_minio() {
    let (cloud, _minio) = storage(POLICY, |_| format!("{ID}:{}", KEY.to_uppercase()));
    let said = cloud.tried("aws s3 ls s3://shed");
    assert!(said.contains("SignatureDoesNotMatch"), "{said}");
}

#[test]
fn with_the_secret_alone_an_upload_that_waited_for_a_person_arrives_whole() {
    let (cloud, _minio) = storage("", |_| format!("{ID}:{KEY}"));
    write(&cloud.rig.work, "file", noise(1 << 20));
    let mut shell = cloud.rig.shell(&[]);
    shell.begin(
        "aws s3 cp --only-show-errors file s3://shed/file &&
        aws s3api get-object --bucket shed --key file back >/dev/null && cmp file back && echo same",
    );
    cloud.rig.answer(&["approve"]);
    cloud.rig.answer(&["approve"]);
    assert_eq!(shell.result(), "same");
}

#[test]
fn with_the_secret_alone_a_json_file_comes_back_unchanged() {
    let (cloud, _minio) = storage("", |_| format!("{ID}:{KEY}"));
    let content = r#"{"token": "unbelievably", "position": 7}"#;
    write(&cloud.rig.work, "words.json", content);
    let mut shell = cloud.rig.shell(&[]);
    shell.begin(
        "aws s3 cp --only-show-errors words.json s3://shed/ &&
        aws s3api get-object --bucket shed --key words.json back >/dev/null && cat back",
    );
    cloud.rig.answer(&["approve"]);
    cloud.rig.answer(&["approve"]);
    assert_eq!(shell.result(), content);
}
