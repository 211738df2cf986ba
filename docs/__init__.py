"""The manual, which is installed as the package ``shapestudio_manual`` so that Help can show it offline."""
