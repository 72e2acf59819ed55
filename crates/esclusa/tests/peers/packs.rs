//! Calls whose reply holds a credential, by GitHub's OpenAPI description and botocore's models.

use esclusa_testkit::{code, full, reply};
use http::Response;

use crate::{
    aws::{ID, KEY, curl},
    internet::Internet,
    support::{inside, user_with},
};

/// `groups` pairs what each call gets with a list of calls.
fn assert_answers(secret: (&str, &str), groups: &[(&str, &str)], script: fn(&str) -> String) {
    let (rig, internet) = (user_with(&["curl"]), Internet::new(|_| reply("sent")));
    internet.set_up(&rig, &[secret], "");
    let mut shell = rig.shell(&["--unattended"]);
    let mut wrong = Vec::new();
    for (expected, calls) in groups {
        for call in calls.split(',').map(str::trim) {
            let got = code(&shell.run(&script(call)));
            wrong.extend((got != *expected).then(|| format!("{call}: {got}")));
        }
    }
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn no_github_route_that_hands_out_a_credential_is_a_read() {
    let minting = "POST app/installations/1/access_tokens, POST app-manifests/code/conversions,
        POST applications/id/token, PATCH applications/id/token, POST applications/id/token/scoped,
        POST repos/acme/widget/actions/runners/registration-token,
        POST repos/acme/widget/actions/runners/generate-jitconfig,
        POST repositories/7/actions/runners/registration-token,
        POST orgs/acme/actions/runners/remove-token,
        POST organizations/7/actions/runners/generate-jitconfig,
        POST enterprises/acme/actions/runners/registration-token,
        POST enterprises/acme/actions/runners/generate-jitconfig";
    let showing = "GET repos/acme/widget/secret-scanning/alerts,
        GET repos/acme/widget/secret-scanning/alerts/1, GET repositories/7/secret-scanning/alerts,
        GET orgs/acme/secret-scanning/alerts, GET organizations/7/secret-scanning/alerts,
        GET enterprises/acme/secret-scanning/alerts, GET repos/acme/widget/hooks,
        GET repositories/7/hooks/1/config, GET orgs/acme/hooks/1, GET app/hook/config";
    let reading = "GET repos/acme/widget/actions/runners, GET repos/acme/hooks,
        GET repos/acme/widget/contents/hooks, GET repos/login/widget";
    let groups = [("mints-credential", minting), ("needs-approval", showing), ("sent", reading)];
    assert_answers(("github", "dummy-token-Hq4Tz8Vn2Rb6"), &groups, |call| {
        format!("curl -sS -X {}", call.replace(' ', " https://api.github.com/"))
    });
}

#[test]
fn no_github_query_for_a_credential_is_a_read() {
    let showing = "repository { tempCloneToken }, samlIdentityProvider { codes: recoveryCodes }";
    let groups = [("needs-approval", showing), ("sent", "repository { name }")];
    assert_answers(("github", "dummy-token-Hq4Tz8Vn2Rb6"), &groups, |fields| {
        let body = serde_json::json!({ "query": format!("{{ {fields} }}") });
        format!("curl -sS --json '{body}' https://api.github.com/graphql")
    });
}

#[test]
fn no_aws_operation_that_hands_out_a_credential_is_a_read() {
    let minting = "sts:AssumeRoot, sts:GetFederationToken, sts:GetWebIdentityToken,
        iam:CreateServiceSpecificCredential, iam:ResetServiceSpecificCredential,
        ecr-public:GetAuthorizationToken, redshift:GetClusterCredentialsWithIAM,
        redshift:GetIdentityCenterAuthToken, cognito-identity:GetOpenIdToken,
        cognito-idp:AdminInitiateAuth, cognito-idp:GetTokensFromRefreshToken, ssm:GetAccessToken,
        ssm:CreateActivation, lightsail:GetInstanceAccessDetails, lightsail:CreateBucketAccessKey,
        ec2:CreateKeyPair, sagemaker:CreatePresignedDomainUrl, codepipeline:PollForJobs,
        gamelift:RequestUploadCredentials";
    let showing = "cognito-idp:DescribeUserPoolClient, cognito-idp:DescribeIdentityProvider,
        cognito-idp:ListUserImportJobs, codepipeline:ListWebhooks, ec2:DescribeVpnConnections,
        storagegateway:DescribeChapCredentials, directconnect:DescribeVirtualInterfaces,
        ds:DescribeDirectories, wafv2:ListAPIKeys, secretsmanager:GetSecretValue, ssm:GetParameter,
        iam:DeleteServiceSpecificCredential";
    let reading = "ec2:DescribeInstances, iam:ListAccessKeys, iam:ListServiceSpecificCredentials,
        secretsmanager:ListSecrets, rds:DescribeDBInstances";
    let groups = [("mints-credential", minting), ("needs-approval", showing), ("sent", reading)];
    assert_answers(("aws", &format!("{ID}:{KEY}")), &groups, |call| {
        let (service, name) = call.split_once(':').unwrap();
        format!("{} -d Action={name} https://{service}.us-east-1.amazonaws.com/", curl(service))
    });
}

#[test]
fn github_tokens_within_ordinary_reads_are_masked() {
    let body = r#"{"temp_clone_token":"AB","temp_download_token":"CD","recoveryCodes":"Codes"}"#;
    let internet = Internet::new(move |_| {
        Response::builder().header("content-type", "application/json").body(full(body)).unwrap()
    });
    let rig = user_with(&["curl"]);
    internet.set_up(&rig, &[("github", "dummy-token-Hq4Tz8Vn2Rb6")], "");
    let saw = inside(&rig, &[], "curl -sS https://api.github.com/repos/acme/widget");
    assert_eq!(saw, body.replace("AB", "**").replace("CD", "**"));
}
