from hitl_slack_bot.cli import main

main(prog_name="hitl-slack")
