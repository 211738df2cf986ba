<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-shapestudio-project">
    <comment>ShapeStudio project</comment>
    <icon name="shapestudio"/>
    <glob pattern="*.ssp"/>
  </mime-type>
</mime-info>
