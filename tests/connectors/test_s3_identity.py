"""Who signs a request to S3: keys, profiles and roles. Every server is a mock on loopback."""

import json
import sys
import traceback

import mock_s3
import pytest
from mock_s3 import KEYS
from tamis import CSVSource, PlanError

SMALL = b"id\n1\n"
ENVIRONMENT_KEYS = {"AWS_ACCESS_KEY_ID": "variable-id", "AWS_SECRET_ACCESS_KEY": "variable-secret"}
CREDENTIALS = """
[default]
aws_access_key_id = default-id
aws_secret_access_key = default-secret
[work]
aws_access_key_id = work-id
aws_secret_access_key = work-secret
"""


@pytest.fixture
def store(monkeypatch, tmp_path):
    """The instance has a role, which a mistake would fall to."""
    with mock_s3.running(monkeypatch, tmp_path) as store:
        monkeypatch.delenv("AWS_EC2_METADATA_DISABLED")
        store.objects["a.csv"] = SMALL
        yield store


@pytest.fixture
def signer(store, monkeypatch):
    """`signer(options, **variables)` reads and writes an object, and gives the key that signed."""

    def signer(options=None, **variables):
        store.signers.clear()
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(name, value)
            source = CSVSource("s3://shop/a.csv", storage_options=options)
            source.to_csv("s3://shop/b.csv", storage_options=options)
        assert store.objects.pop("b.csv") == SMALL
        (only,) = store.signers
        return only

    return signer


@pytest.fixture
def container(store, write):
    return {
        "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{store.url}/container",
        "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": str(write("token", "t")),
    }


class TestKeysAndRoles:
    def test_the_instance_signs_when_nothing_else_is_named(self, signer):
        assert signer() == signer({"anon": False}) == "instance-id"

    @pytest.mark.parametrize("options", [{}, {"anon": False}])
    def test_a_disabled_instance_is_not_asked(self, store, signer, options):
        with pytest.raises(PlanError, match="no credentials"):
            signer(options, AWS_EC2_METADATA_DISABLED="true")
        assert store.asked_for_keys == []

    @pytest.mark.parametrize("as_option", [False, True])
    @pytest.mark.parametrize(
        ("given", "missing"),
        [
            ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
            ("AWS_SECRET_ACCESS_KEY", "AWS_ACCESS_KEY_ID"),
            ("AWS_SESSION_TOKEN", "AWS_ACCESS_KEY_ID"),
            ("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"),
            ("AWS_ROLE_ARN", "AWS_WEB_IDENTITY_TOKEN_FILE"),
            ("AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
        ],
    )
    def test_half_an_identity_is_an_error(self, store, signer, given, missing, as_option):
        half = {given: f"{store.url}/container"}
        with pytest.raises(PlanError, match=f"{given} but no {missing}"):
            signer(half) if as_option else signer(**half)
        assert (store.asked_for_keys, store.signers) == ([], set())

    def test_a_container(self, signer, container):
        assert signer(**container) == "container-id"
        assert signer(**container, **ENVIRONMENT_KEYS) == "variable-id"

    def test_an_identity_in_the_options_outranks_any_in_the_environment(self, signer, container):
        assert signer(container, **ENVIRONMENT_KEYS) == "container-id"
        assert signer(KEYS, AWS_SKIP_SIGNATURE="true") == "option-id"
        assert signer(KEYS, AWS_PROFILE="absent") == "option-id"
        assert signer({"anon": True}, AWS_PROFILE="absent", AWS_ACCESS_KEY_ID="half") is None

    def test_two_identities_in_the_options(self, signer):
        with pytest.raises(PlanError, match="more than one identity"):
            signer({**KEYS, "role_arn": "arn:aws:iam::123456789012:role/other"})

    def test_keys_in_the_url(self, store):
        source = CSVSource("s3://url-id:ab/hush@shop/*.csv", source_column="file")
        assert source.collect() == [{"id": "1", "file": "s3://shop/a.csv"}]
        assert store.signers == {"url-id"}
        assert "hush" not in f"{source!r} {source.explain()}"

    def test_a_refusal_does_not_repeat_the_request(self, store, signer):
        token = "hush" + "hush"
        body = f"<Error><Code>ExpiredToken</Code><Message>Not {token}</Message>"
        body += f"<AWSAccessKeyId>option-id</AWSAccessKeyId><Token-0>{token}</Token-0></Error>"
        store.intercept = lambda request: (403, {}, body.encode())
        with pytest.raises(PermissionError, match="ExpiredToken") as caught:
            CSVSource("s3://shop/*", storage_options={**KEYS, "token": token}).collect()
        assert token not in str(caught.value)
        assert "option-id" not in str(caught.value)


class TestProfiles:
    @pytest.fixture(autouse=True)
    def credentials(self, write):
        return write(".aws/credentials", CREDENTIALS)

    def test_which_profile_signs(self, signer, container):
        assert signer() == "default-id"
        assert signer(AWS_PROFILE="work") == signer({"profile": "work"}) == "work-id"
        assert signer(AWS_PROFILE="work", **container) == "work-id"
        assert signer({"profile": "work"}, **ENVIRONMENT_KEYS) == "work-id"

    @pytest.mark.parametrize("variables", [{}, {"AWS_PROFILE": "work"}])
    def test_keys_in_the_environment_rank_as_in_boto3(self, signer, monkeypatch, variables):
        import boto3

        for name, value in {**variables, **ENVIRONMENT_KEYS}.items():
            monkeypatch.setenv(name, value)
        assert signer() == boto3.Session().get_credentials().access_key

    def test_a_changed_file_is_noticed(self, signer, credentials):
        assert signer() == "default-id"
        credentials.write_text(CREDENTIALS.replace("default-id", "rotated-id"))
        assert signer() == "rotated-id"

    def test_its_region_and_endpoint(self, store, signer, write, monkeypatch):
        write(".aws/config", f"[profile work]\nregion = eu-north-1\nendpoint_url = {store.url}\n")
        monkeypatch.delenv("AWS_ENDPOINT_URL")
        assert (signer(AWS_PROFILE="work"), store.regions) == ("work-id", {"eu-north-1"})
        store.regions.clear()
        signer(AWS_PROFILE="work", AWS_DEFAULT_REGION="eu-west-3")
        assert store.regions == {"eu-west-3"}

    def test_a_role_is_assumed_once(self, store, signer, write):
        role = "role_arn = arn:aws:iam::123456789012:role/reader\nsource_profile = work"
        write(".aws/config", f"[profile reader]\n{role}\n")
        assert signer(AWS_PROFILE="reader") == "assumed-id"
        assert store.asked_for_keys == ["sts"]

    def test_a_program_that_gives_keys(self, signer, write):
        keys = {"Version": 1, "AccessKeyId": "program-id", "SecretAccessKey": "s"}
        program = write("keys.py", f"print({json.dumps(keys)!r})")
        write(".aws/config", f"[profile run]\ncredential_process = {sys.executable} {program}\n")
        assert signer(AWS_PROFILE="run") == "program-id"

    @pytest.mark.parametrize("name", ["absent", "keyless"])
    def test_a_profile_without_keys_is_an_error(self, store, signer, write, name):
        write(".aws/config", "[profile keyless]\nregion = eu-north-1\n")
        with pytest.raises(PlanError, match=name):
            signer(AWS_PROFILE=name)
        assert (store.asked_for_keys, store.signers) == ([], set())

    def test_a_default_profile_without_keys_leaves_it_to_the_instance(self, signer, credentials):
        credentials.write_text("[default]\nregion = eu-north-1\n")
        assert signer() == "instance-id"

    def test_a_damaged_file_is_not_quoted(self, signer, credentials):
        secret = "hush" + "hush"
        credentials.write_text(f"aws_secret_access_key = {secret}\n")
        with pytest.raises(PlanError, match="credentials") as caught:
            signer(AWS_PROFILE="work")
        assert secret not in "".join(traceback.format_exception(caught.value))

    @pytest.mark.parametrize("variables", [{}, ENVIRONMENT_KEYS])
    def test_without_botocore(self, store, signer, monkeypatch, variables):
        monkeypatch.setitem(sys.modules, "botocore", None)
        with pytest.raises(PlanError, match="pip install botocore"):
            signer(AWS_PROFILE="work", **variables)
        assert (store.asked_for_keys, store.signers) == ([], set())
        assert signer(**ENVIRONMENT_KEYS) == "variable-id"
