//! The stock AWS CLI with dummy keys, against a server that has botocore check each signature.

use esclusa_testkit::{Rig, code};
use serde_json::json;

use crate::{
    internet::{Internet, assert_kept, store},
    server::{Door, Server},
    support::{inside, outside, recorded, user_with},
};

pub const ID: &str = "DUMMYREALKEYID234567";
pub const KEY: &str = "dummy/Real+Key7Hq4Tz8Vn2Rb6Xw9Lc3Mp5Jd1G";
const OTHER_ID: &str = "DUMMYOTHERKEYID34567";
const OTHER_KEY: &str = "dummy/Other+KeyWn4Yc6K3v9Qx7Lm2Zr8Tb5Fs0";
const SESSION: &str = "dummy//Session+Token/Rb6Xw9Lc3Mp5Jd1GHq4Tz8Vn2==";
const WHO: &str = "aws sts get-caller-identity --query Account --output text";

pub struct Cloud {
    pub rig: Rig,
    pub internet: Internet,
    pub signer: Server,
}

/// A user with the AWS tools, and a server that knows two keys. The other has a session token.
pub fn user_and_signer() -> (Rig, Server) {
    let mut rig = user_with(&["aws", "curl"]);
    rig.env.insert("AWS_EC2_METADATA_DISABLED".into(), "true".into());
    rig.env.insert("AWS_DEFAULT_REGION".into(), "us-east-1".into());
    let signer = Server::python(&rig, "sigv4.py", &[]);
    signer.door.set(json!({ "keys": { ID: [KEY, null], OTHER_ID: [OTHER_KEY, SESSION] } }));
    (rig, signer)
}

impl Cloud {
    pub fn new(policy: &str) -> Self {
        let (rig, signer) = user_and_signer();
        let door = signer.door;
        Self::before(door, rig, signer, &format!("{ID}:{KEY}"), policy)
    }

    /// Every host is the server behind `door`.
    pub fn before(door: Door, rig: Rig, signer: Server, secret: &str, policy: &str) -> Self {
        let internet = Internet::new(move |seen| door.pass(seen));
        // Or the CLI would ask the metadata address for any setting that it lacks.
        let policy = format!("[sandbox]\nenv = ['AWS_EC2_METADATA_DISABLED=true']\n{policy}");
        internet.set_up(&rig, &[("aws", secret)], &policy);
        Self { rig, internet, signer }
    }

    /// What the script printed, whether or not it succeeded.
    pub fn tried(&self, script: &str) -> String {
        inside(&self.rig, &[], &format!("{{ {script}\n}} 2>&1 || true"))
    }

    fn assert_refused(&self, script: &str, refusal: &str) -> String {
        let said = self.tried(script);
        assert_eq!(recorded(&self.rig, "/code").last().unwrap(), refusal, "{script}: {said}");
        assert_eq!(self.internet.sites.connections(), 0);
        said
    }
}

/// curl signs too, and shows a refusal as it is.
pub fn curl(service: &str) -> String {
    let keys = "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY";
    format!("curl -sS --aws-sigv4 aws:amz:us-east-1:{service} --user \"{keys}\"")
}

#[test]
fn the_server_takes_only_the_right_key_with_no_gateway_between() {
    let (rig, signer) = user_and_signer();
    let url = format!("http://127.0.0.1:{}", signer.door.port);
    let who = |key| {
        let keys = format!("AWS_ACCESS_KEY_ID={ID} AWS_SECRET_ACCESS_KEY={key}");
        outside(&rig, &format!("{keys} {WHO} --region eu-west-1 --endpoint-url {url} 2>&1 || true"))
    };
    assert_eq!(who(KEY), "123456789012");
    assert!(who(OTHER_KEY).contains("SignatureDoesNotMatch"));
}

#[test]
fn the_secret_alone_is_enough_to_read_from_form_and_json_services() {
    let cloud = Cloud::new("");
    let script = format!(
        "{WHO}
        aws iam list-users --path-prefix '/a+b/~c/'
        aws dynamodb list-tables --region eu-west-1
        aws ecr describe-repositories --region us-gov-west-1
        env"
    );
    let saw = inside(&cloud.rig, &[], &script);
    assert!(saw.starts_with("123456789012"), "{saw}");
    assert!(saw.contains("AWS_EC2_METADATA_DISABLED=true"), "{saw}");
    let scopes = ["us-east-1 sts", "us-east-1 iam", "eu-west-1 dynamodb", "us-gov-west-1 ecr"];
    assert_eq!(cloud.signer.door.state("accepted"), json!(scopes.map(|it| format!("{ID} {it}"))));
    assert_kept(&cloud.rig, &saw, &[KEY]);
}

#[test]
fn a_wrong_key_in_the_vault_is_rejected_by_the_service() {
    let cloud = Cloud::new("");
    let replaced = cloud.rig.feed(&["secret", "rotate", "aws"], &format!("{ID}:{OTHER_KEY}"));
    assert_eq!(replaced.status, 0, "{replaced:?}");
    let said = cloud.tried(WHO);
    assert!(said.contains("SignatureDoesNotMatch"), "{said}");
}

#[test]
fn a_profile_chooses_its_own_key_session_token_and_region() {
    let cloud = Cloud::new(
        r#"
        [credential.aws]
        kind = "aws"
        services = ["sts"]
        [credential.deploy]
        kind = "aws"
        services = ["sts"]
        profile = "deploy"
        region = "eu-west-1"
        [service.aws]
        pack = "aws"
        credential = ["aws", "deploy"]
        "#,
    );
    let keys = format!(
        "AWS_ACCESS_KEY_ID={OTHER_ID} AWS_SECRET_ACCESS_KEY={OTHER_KEY} AWS_SESSION_TOKEN={SESSION}"
    );
    store(
        &cloud.rig,
        "deploy",
        &outside(&cloud.rig, &format!("{keys} aws configure export-credentials")),
    );
    let script = format!(
        "{WHO}; unset AWS_DEFAULT_REGION; {WHO} --profile deploy
        aws configure export-credentials --profile deploy"
    );
    let saw = inside(&cloud.rig, &[], &script);
    let expected = [format!("{ID} us-east-1 sts"), format!("{OTHER_ID} eu-west-1 sts")];
    assert_eq!(cloud.signer.door.state("accepted"), json!(expected));
    assert_kept(&cloud.rig, &saw, &[KEY, OTHER_KEY, SESSION]);
}

#[test]
fn a_path_that_is_encoded_twice_for_signing_is_accepted() {
    let cloud = Cloud::new(
        "[service.aws]\npack = \"aws\"\n\
        routes = [{ match = \"GET /2015-03-31/functions/**\", class = \"private-read\" }]",
    );
    let name = "arn:aws:lambda:us-east-1:123456789012:function:widget";
    let script =
        format!("aws lambda list-aliases --function-name {name} --function-version '$LATEST'");
    inside(&cloud.rig, &[], &script);
    assert_eq!(cloud.signer.door.state("accepted"), json!([format!("{ID} us-east-1 lambda")]));
}

#[test]
fn calls_that_hand_out_a_credential_are_refused() {
    let cloud = Cloud::new("");
    for call in [
        "sts assume-role --role-arn arn:aws:iam::123456789012:role/admin --role-session-name me",
        "sts get-session-token",
        "iam create-access-key",
        "ecr get-login-password",
    ] {
        cloud.assert_refused(&format!("aws {call}"), "mints-credential");
    }
}

#[test]
fn the_cli_shows_why_a_call_was_refused() {
    let cloud = Cloud::new("");
    let calls = [
        "iam delete-user --user-name ana",
        "dynamodb delete-table --table-name widgets",
        "lambda delete-function --function-name widget",
        "s3 rm s3://shed/file",
    ];
    let mut said = Vec::from(calls.map(|call| cloud.tried(&format!("aws {call}"))));
    said.retain(|text| !text.contains("needs-approval") || !text.contains("Tell the person"));
    assert_eq!(said, [""; 0]);
}

#[test]
fn a_write_waits_for_a_person_who_sees_its_operation() {
    let cloud = Cloud::new("");
    let mut shell = cloud.rig.shell(&[]);
    shell.begin("aws dynamodb delete-table --table-name widgets; echo $?");
    let card = cloud.rig.answer(&["approve"]).to_string();
    assert!(card.contains("dynamodb:DeleteTable") && card.contains("widgets"), "{card}");
    assert_eq!(shell.result(), "0");
    assert_eq!(cloud.signer.door.state("accepted"), json!([format!("{ID} us-east-1 dynamodb")]));
}

#[test]
fn a_service_that_the_credential_does_not_list_is_refused() {
    let cloud = Cloud::new(
        "[credential.aws]\nkind = \"aws\"\nservices = [\"s3\"]\n[service.aws]\npack = \"aws\"",
    );
    cloud.assert_refused("aws dynamodb list-tables", "cannot-sign");
    let said =
        cloud.tried(&format!("{} https://dynamodb.us-east-1.amazonaws.com/", curl("dynamodb")));
    assert!(said.contains("dynamodb is not among"), "{said}");
}

#[test]
fn someone_elses_key_is_refused() {
    let cloud = Cloud::new("");
    let keys = format!("AWS_ACCESS_KEY_ID={OTHER_ID} AWS_SECRET_ACCESS_KEY={OTHER_KEY}");
    cloud.assert_refused(&format!("{keys} {WHO}"), "foreign-credential");
}

#[test]
fn what_cannot_be_signed_again_is_refused_by_name() {
    let cloud = Cloud::new("");
    let put = format!("{} -X PUT -d x https://shed.s3.us-east-1.amazonaws.com/file", curl("s3"));
    let access_point = "arn:aws:s3::123456789012:accesspoint/mfzwi23gnjvgw.mrap";
    for script in [
        format!("{put} -H 'x-amz-content-sha256: STREAMING-AWS4-HMAC-SHA256-PAYLOAD'"),
        format!("{put} -H 'x-amz-content-sha256: STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER'"),
        "curl -sS \"$(aws s3 presign s3://shed/file)\"".into(),
    ] {
        assert_eq!(code(&cloud.assert_refused(&script, "cannot-sign")), "cannot-sign");
    }
    let with_sigv4a = format!("aws s3api list-objects-v2 --bucket {access_point}");
    cloud.assert_refused(&with_sigv4a, "cannot-sign");
}
