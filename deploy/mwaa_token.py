"""Prints an Airflow token for an MWAA environment, for AIRFLOW_API_TOKEN_COMMAND. Needs boto3."""

import argparse

import boto3
import httpx

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("environment", help="the MWAA environment's name")
environment = parser.parse_args().environment

web_login = boto3.client("mwaa").create_web_login_token(Name=environment)
reply = httpx.post(
    f"https://{web_login['WebServerHostname']}/pluginsv2/aws_mwaa/login",
    data={"token": web_login["WebToken"]},
    timeout=15,
)
if not (token := reply.cookies.get("_token")):
    parser.exit(1, f"MWAA's login gave HTTP {reply.status_code} and no token: check the IAM policy and the version\n")
print(token)
