# Paste this at https://api.slack.com/apps, under "Create New App", "From a manifest".
# It sets up Socket Mode. docs/deploy.md has the changes for HTTP mode.
display_information:
  name: k8sdiag
  description: Says why something happened in a Kubernetes cluster, and which command fixes it.
features:
  bot_user:
    display_name: k8sdiag
  app_home:
    home_tab_enabled: true
    messages_tab_enabled: false
  slash_commands:
    - command: /k8sdiag
      description: Ask why a pod, workload or node is as it is
      usage_hint: pending shop/web-1 | scan | silence 2h namespace=shop | help
      should_escape: false
oauth_config:
  scopes:
    bot:
      - commands           # /k8sdiag
      - chat:write         # alerts, digests and answers
      - app_mentions:read  # @k8sdiag in threads
      - channels:history   # finds its own post when Slack's reply was lost
      - groups:history     # the same, in private channels
      - channels:read      # channel names and membership
      - groups:read        # the same, for private channels
      - usergroups:read    # only if `access` names user groups
settings:
  socket_mode_enabled: true
  interactivity:
    is_enabled: true
  event_subscriptions:
    bot_events:
      - app_mention
      - app_home_opened
  org_deploy_enabled: false
  token_rotation_enabled: false
